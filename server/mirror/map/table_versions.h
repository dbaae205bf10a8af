#pragma once

#include <memory>
#include <vector>

#include "config/mapping_table.h"

namespace mm {

// The successive versions of a mapping table. Readers keep a version for as long as they like, so
// none is changed in place. Yet a change need not copy the table: once the version before the
// current one has no readers, it is brought up to date and used again. For one writer at a time.
class TableVersions {
 public:
  struct Change {
    std::vector<Url> erased;
    std::vector<Mapping> put;
  };

  TableVersions();

  std::shared_ptr<const MappingTable> start_with(MappingTable table);
  // A table with `change` applied to the current version. It takes effect only in advance().
  Result<std::unique_ptr<MappingTable>> draft(const Change& change);
  std::shared_ptr<const MappingTable> advance(std::unique_ptr<MappingTable> table, Change change);

 private:
  struct Spare;

  std::shared_ptr<Spare> spare_;
  std::shared_ptr<const MappingTable> current_;
  std::uint64_t version_ = 0;
  Change last_change_;
};

}  // namespace mm
