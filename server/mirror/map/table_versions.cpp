#include "server/mirror/map/table_versions.h"

#include <mutex>

namespace mm {
namespace {

Result<void> apply_change(const TableVersions::Change& change, MappingTable& table) {
  // Erase everything first, since a path may move from one mapping to another.
  for (const Url& url : change.erased) table.erase(url.str());
  for (const Mapping& mapping : change.put) table.erase(mapping.url.str());
  for (const Mapping& mapping : change.put) MM_TRY(table.put(mapping));
  return {};
}

}  // namespace

// The latest version that has no readers left. The last reader returns it, on any thread.
struct TableVersions::Spare {
  std::mutex mutex;
  std::unique_ptr<MappingTable> table;
  std::uint64_t version = 0;

  void offer(std::unique_ptr<MappingTable> other, std::uint64_t its_version) {
    const std::scoped_lock lock(mutex);
    if (its_version < version) return;
    table.swap(other);
    version = its_version;
  }

  std::unique_ptr<MappingTable> take(std::uint64_t wanted) {
    const std::scoped_lock lock(mutex);
    return version == wanted ? std::move(table) : nullptr;
  }
};

TableVersions::TableVersions() : spare_(std::make_shared<Spare>()) {}

std::shared_ptr<const MappingTable> TableVersions::start_with(MappingTable table) {
  ++version_;  // Skip a number: no change turns the previous version into this table.
  return advance(std::make_unique<MappingTable>(std::move(table)), {});
}

Result<std::unique_ptr<MappingTable>> TableVersions::draft(const Change& change) {
  std::unique_ptr<MappingTable> table = spare_->take(version_ - 1);
  if (!table || !apply_change(last_change_, *table))
    table = std::make_unique<MappingTable>(*current_);
  MM_TRY(apply_change(change, *table));
  return table;
}

std::shared_ptr<const MappingTable> TableVersions::advance(std::unique_ptr<MappingTable> table,
                                                           Change change) {
  last_change_ = std::move(change);
  current_ = std::shared_ptr<MappingTable>(
      table.release(), [spare = spare_, version = ++version_](MappingTable* unread) {
        spare->offer(std::unique_ptr<MappingTable>(unread), version);
      });
  return current_;
}

}  // namespace mm
