#include "server/app/local_ca.h"

#include "config/fields.h"

namespace mm {
namespace {

// The key is in one file with its certificate, so that no crash can part them.
constexpr std::string_view private_file = "ca.key";
constexpr std::string_view roots_file = "ca.pem";

CaFiles generate(const std::string& earlier_roots) {
  const PemPair pem = Authority::generate(wall_time());
  return {pem.key + pem.certificate, pem.certificate + earlier_roots};
}

}  // namespace

Result<PemPair> read_pem_pair(const fs::path& certificate, const fs::path& key) {
  const Result<std::string> certificate_pem = read_text(certificate);
  if (!certificate_pem) return certificate_pem.error();
  const Result<std::string> key_pem = read_text(key);
  if (!key_pem) return key_pem.error();
  return PemPair{*certificate_pem, *key_pem};
}

Result<void> LocalCa::open(Disk& disk, const fs::path& folder) {
  disk_ = &disk;
  folder_ = folder;
  const Result<std::string> both = read_text(folder / private_file);
  if (!both) return both.error().code == Errc::not_found ? replace(generate("")) : both.error();
  if (const Result<void> adopted = adopt({*both, *both}); !adopted) {
    return located((folder / private_file).string(), adopted.error());
  }
  const Result<std::string> listed = read_text(folder / roots_file);
  if (listed && listed->find(roots()) != std::string::npos) return install({*both, *both}, *listed);
  return replace_file(disk, folder / roots_file, roots(), Readers::everyone);
}

Result<void> LocalCa::adopt(const PemPair& pem) { return install(pem, ""); }

Result<void> LocalCa::install(const PemPair& pem, std::string roots) {
  Result<std::unique_ptr<Authority>> loaded = Authority::load(pem);
  if (!loaded) return loaded.error();
  const std::scoped_lock lock(mutex_);
  authority_ = std::move(*loaded);
  roots_ = std::move(roots);
  key_ = pem.key;
  if (roots_.empty()) roots_ = authority_->certificate_pem();
  return {};
}

Result<void> LocalCa::replace(const CaFiles& files) {
  MM_TRY(replace_file(*disk_, folder_ / roots_file, files.roots, Readers::everyone));
  MM_TRY(replace_file(*disk_, folder_ / private_file, files.key, Readers::owner));
  return install({files.key, files.key}, files.roots);
}

CaFiles LocalCa::files() const {
  const std::scoped_lock lock(mutex_);
  return {key_, roots_};
}

std::shared_ptr<Authority> LocalCa::authority() const {
  const std::scoped_lock lock(mutex_);
  return authority_;
}

std::string LocalCa::roots() const {
  const std::scoped_lock lock(mutex_);
  return roots_;
}

Result<void> LocalCa::rotate() {
  if (disk_ == nullptr) {
    return Error{Errc::conflict, "this CA is not kept in the data folder",
                 "replace the files of --ca-cert and --ca-key, and restart"};
  }
  const std::scoped_lock lock(rotating_);
  const CaFiles next = generate(authority()->certificate_pem());
  return shared_ != nullptr ? shared_->rotate_to(next) : replace(next);
}

}  // namespace mm
