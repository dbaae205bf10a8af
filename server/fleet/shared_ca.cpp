#include "server/fleet/shared_ca.h"

#include <spdlog/spdlog.h>

#include "common/json.h"
#include "config/fields.h"

namespace mm {
namespace {

const std::string ledger_name = "ca";

std::string id_of(const CaFiles& files) { return Sha256::of(files.key).hex(); }

}  // namespace

Result<void> SharedCa::follow() {
  const std::scoped_lock lock(following_);
  if (ledger_.value(ledger_name).is_null()) MM_TRY(publish(home_.files(), nullptr));
  const std::optional<Sha256> id = Sha256::from_hex(scalar_text(ledger_.value(ledger_name)));
  if (id && id->hex() == id_of(home_.files())) return {};

  const std::string name = layout::ca(id.value_or(Sha256()).hex());
  const Result<std::optional<layout::Document>> document = layout::read(bucket_, name);
  if (!document) return document.error();
  const layout::Document found = document->value_or(layout::Document{bucket_.name() + "/" + name});
  const CaFiles files{found.text("key"), found.text("roots")};
  if (!id || id->hex() != id_of(files)) return found.damaged();
  spdlog::info("taking the fleet's CA");
  return home_.replace(files);
}

Result<void> SharedCa::rotate_to(const CaFiles& next) {
  const Result<bool> is_published = publish(next, id_of(home_.files()));
  if (!is_published) return is_published.error();
  if (!*is_published)
    return Error{Errc::conflict, "another node has just rotated the CA", "look at /ca.pem"};
  return follow();
}

Result<bool> SharedCa::publish(const CaFiles& files, const layout::Json& current) {
  const std::string id = id_of(files);
  MM_TRY(
      bucket_.put(layout::ca(id), layout::text_of({{"key", files.key}, {"roots", files.roots}})));
  MM_TRY(ledger_.append([&] {
    return ledger_.value(ledger_name) == current ? Ledger::Values{{ledger_name, dump_json(id)}}
                                                 : Ledger::Values();
  }));
  return ledger_.value(ledger_name) == id;
}

}  // namespace mm
