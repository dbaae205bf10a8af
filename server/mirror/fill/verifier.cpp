#include "server/mirror/fill/verifier.h"

#include <fmt/format.h>

#include "common/encoding.h"
#include "common/units.h"

namespace mm {

namespace {

// Larger files are in LFS, and have a SHA-256.
constexpr std::uint64_t largest_in_git = 16 * mib;

Hasher git_hasher(std::uint64_t size) {
  Hasher hasher(Algorithm::sha1);
  hasher.update(fmt::format("blob {}{}", size, '\0'));
  return hasher;
}

}  // namespace

Verifier::Verifier(const FillSpec& spec, const Validators& validators)
    : expected_(validators.checksum),
      authority_("it announced"),
      remedy_("report this to that host, or pin the hash that you trust") {
  if (spec.sha256) {
    expected_ = Checksum{Algorithm::sha256, std::string(spec.sha256->bytes())};
    authority_ = spec.hash_policy == HashPolicy::if_first ? "the first fetch had" : "the pin is";
    remedy_ = "add a source that has the old bytes, or pin the new hash if the change is wanted";
  }
  if (!expected_ || expected_->algorithm == Algorithm::sha256) return;
  if (!expected_->is_git_id) {
    other_.emplace(expected_->algorithm);
  } else if (validators.size) {
    other_ = git_hasher(*validators.size);
  } else {
    unsized_.emplace();
  }
}

void Verifier::update(std::string_view bytes) {
  sha256_.update(bytes);
  if (other_) other_->update(bytes);
  if (unsized_ && position_ < largest_in_git) *unsized_ += bytes;
  position_ += bytes.size();
}

Result<void> Verifier::catch_up(const File& file, std::uint64_t end) {
  return file.for_each_block({position_, end}, [this](std::string_view block) { update(block); });
}

Result<void> Verifier::check(std::string_view source) const {
  std::string found = other_ ? other_->digest() : sha256_.digest();
  if (unsized_) {
    Hasher whole = git_hasher(position_);
    whole.update(*unsized_);
    found = whole.digest();
  }
  if (!expected_ || expected_->digest == found) return {};
  return Error{Errc::wrong_bytes,
               fmt::format("{} sent bytes with {} {}, but {} {}", source,
                           expected_->is_git_id ? "the git id" : name_of(expected_->algorithm),
                           to_hex(found), authority_, to_hex(expected_->digest)),
               std::string(remedy_)};
}

}  // namespace mm
