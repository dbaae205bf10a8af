#include "server/fleet/shared_ca.h"

#include <spdlog/spdlog.h>

#include "common/crypto.h"
#include "common/json.h"
#include "config/fields.h"
#include "server/fleet/fleet_key.h"

namespace mm {
namespace {

const std::string ledger_name = "ca";

std::string id_of(const CaFiles& files) { return Sha256::of(files.key).hex(); }

Result<void> write_ca(Bucket& bucket, const std::string& name, const CaFiles& files,
                      const std::string& fleet_key) {
  return bucket.put(
      name, layout::text_of({{"sealed", encrypt(fleet_key, files.key)}, {"roots", files.roots}},
                            layout::sealed_version));
}

// Seals one that it finds in clear. The key is empty if it cannot be read.
Result<CaFiles> read_ca(Bucket& bucket, const std::string& name, const std::string& fleet_key) {
  const Result<std::optional<layout::Document>> stored =
      layout::read(bucket, name, layout::sealed_version);
  if (!stored) return stored.error();
  const layout::Document document = stored->value_or(layout::Document());
  CaFiles in_clear{document.text("key"), document.text("roots")};
  if (in_clear.key.empty())
    return CaFiles{decrypt(fleet_key, document.text("sealed")).value_or(""), in_clear.roots};
  MM_TRY(write_ca(bucket, name, in_clear, fleet_key));
  return in_clear;
}

}  // namespace

Result<std::vector<std::string>> stored_cas(Bucket& bucket) {
  std::vector<std::string> names;
  MM_TRY(bucket.list(layout::cas, [&](const Bucket::Page& page) {
    for (const auto& [name, object] : page) names.push_back(name);
    return Result<void>();
  }));
  return names;
}

Result<void> seal_stored_cas(Bucket& bucket, const std::string& fleet_key) {
  const Result<std::vector<std::string>> names = stored_cas(bucket);
  if (!names) return names.error();
  for (const std::string& name : *names) MM_TRY(read_ca(bucket, name, fleet_key));
  if (!names->empty()) {
    spdlog::warn(
        "the CA's key was in clear in {}, and is now encrypted; if others could read private/ "
        "there, replace it by running this twice: modelmirror ca rotate",
        bucket.name());
  }
  return {};
}

void SharedCa::set_fleet_key(const std::string& key) {
  const std::scoped_lock lock(following_);
  fleet_key_ = key;
}

Result<void> SharedCa::follow() {
  const std::scoped_lock lock(following_);
  if (fleet_key_.empty()) return {};
  if (ledger_.value(ledger_name).is_null()) MM_TRY(publish(storage_.files(), nullptr));
  const std::optional<Sha256> id = Sha256::from_hex(scalar_text(ledger_.value(ledger_name)));
  if (id && id->hex() == id_of(storage_.files())) return {};

  const std::string name = layout::ca(id.value_or(Sha256()).hex());
  const Result<CaFiles> files = read_ca(bucket_, name, fleet_key_);
  if (!files) return files.error();
  if (!id || id->hex() != id_of(*files))
    return layout::Document{bucket_.name() + "/" + name}.damaged();
  spdlog::info("taking the fleet's CA");
  return storage_.replace(*files);
}

Result<void> SharedCa::rotate_to(const CaFiles& next) {
  std::unique_lock lock(following_);
  if (fleet_key_.empty()) return lacks_fleet_key("rotate the fleet's CA");
  const Result<bool> is_published = publish(next, id_of(storage_.files()));
  lock.unlock();
  if (!is_published) return is_published.error();
  if (!*is_published)
    return Error{Errc::conflict, "another node has just rotated the CA", "look at /ca.pem"};
  return follow();
}

Result<bool> SharedCa::publish(const CaFiles& files, const layout::Json& current) {
  const std::string id = id_of(files);
  MM_TRY(write_ca(bucket_, layout::ca(id), files, fleet_key_));
  MM_TRY(ledger_.append([&] {
    return ledger_.value(ledger_name) == current ? Ledger::Values{{ledger_name, dump_json(id)}}
                                                 : Ledger::Values();
  }));
  return ledger_.value(ledger_name) == id;
}

}  // namespace mm
