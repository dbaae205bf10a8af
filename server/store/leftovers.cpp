#include "server/store/leftovers.h"

#include <algorithm>

namespace mm {
namespace {

std::vector<eviction::Victim> once_mapped_files(Database& database) {
  std::vector<eviction::Victim> files;
  for (Rows rows = database.query(
           "SELECT sha256, blobs.size, key FROM versions JOIN blobs USING (sha256)"
           " WHERE sha256 IN (SELECT sha256 FROM versions WHERE kept = 1) ORDER BY sha256, key");
       rows.next();) {
    if (files.empty() || files.back().sha256 != rows.sha256(0))
      files.push_back({rows.sha256(0), rows.size(1), {}});
    files.back().keys.push_back(rows.text(2));
  }
  return files;
}

}  // namespace

Result<std::vector<eviction::Victim>> remove_leftovers(Store& store, const NeedsVersion& is_needed,
                                                       bool dry_run) {
  const auto held = store.blobs().lock();
  Result<std::vector<eviction::Victim>> files = store.catalog().read(once_mapped_files);
  if (!files) return files;
  std::erase_if(*files, [&](const eviction::Victim& file) {
    return std::ranges::any_of(file.keys,
                               [&](const std::string& key) { return is_needed(key, file.sha256); });
  });
  for (const eviction::Victim& file : *files) {
    if (!dry_run) MM_TRY(store.evict(file));
  }
  return files;
}

}  // namespace mm
