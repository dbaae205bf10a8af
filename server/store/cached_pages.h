#pragma once

#include <cstdint>
#include <mutex>

#include "common/file.h"

namespace mm {

// Tells which pages of one file are in the page cache. Unlike a trial read, this sees every page of
// a range, loads none, and never waits for the disk. Thread-safe.
class CachedPages {
 public:
  explicit CachedPages(std::uint64_t file_size) : size_(file_size) {}
  CachedPages(const CachedPages&) = delete;
  ~CachedPages();

  [[nodiscard]] bool include(const File& file, ByteRange range) const;

 private:
  const std::uint64_t size_;
  mutable std::once_flag mapping_;
  mutable char* mapped_ = nullptr;  // Never touched: mincore() takes an address.
};

}  // namespace mm
