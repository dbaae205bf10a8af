#include "server/mirror/cache/key_upgrade.h"

#include "server/mirror/map/mapping_record.h"
#include "server/store/rekeying.h"

namespace mm {

Result<void> upgrade_keys(Catalog& catalog, const Secrets& secrets) {
  const Result<bool> is_due = catalog.read(rekeying::is_due);
  if (!is_due) return is_due.error();
  if (!*is_due) return {};
  return catalog.write(Durability::relaxed, [&](Database& database) {
    rekeying::rewrite_mappings(database, [&](const std::string& record) {
      const Result<Mapping> mapping = read_record(record, secrets);
      return mapping ? record_of(*mapping, secrets) : record;
    });
    rekeying::rewrite_urls(database,
                           [&](std::string_view url) { return secrets.current_key(url); });
  });
}

}  // namespace mm
