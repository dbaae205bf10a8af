#pragma once

#include "server/mirror/cache/memory_cache.h"

namespace mm {

// The metadata needed to rebuild an OpenEntry without the catalog, in a few hundred bytes.
class PackedEntry {
 public:
  explicit PackedEntry(const OpenEntry& open_entry);

  // Leaves `fields`, `body` and `file` empty.
  [[nodiscard]] OpenEntry unpack() const;
  [[nodiscard]] std::size_t heap_size() const {
    return texts_.size() + (blocks_ ? blocks_->memory() : 0);
  }

 private:
  std::string texts_;  // Each ends with a NUL, which no URL or header field can hold.
  std::shared_ptr<HitCounter> counter_;
  FileStatus file_status_;
  std::shared_ptr<CheckedBlocks> blocks_;
  std::int64_t id_;
  Time last_modified_;
  Time fetched_at_;
  Time checked_at_;
  std::uint64_t size_;
  int status_;
  Visibility visibility_;
  bool is_in_set_;
  bool has_other_versions_;
  Sha256 sha256_;
  std::optional<Sha256> learned_;
};

}  // namespace mm
