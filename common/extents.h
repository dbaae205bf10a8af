#pragma once

#include <vector>

#include "common/byte_range.h"

namespace mm {

// Which bytes of a file are present: ranges in order that neither overlap nor touch.
class Extents {
 public:
  void add(ByteRange range);
  void add(const Extents& others);

  // Where the bytes that are present from `offset` on end; `offset` itself if it is absent.
  [[nodiscard]] std::uint64_t reach(std::uint64_t offset) const;
  [[nodiscard]] std::uint64_t prefix() const { return reach(0); }
  [[nodiscard]] bool covers(ByteRange range) const { return reach(range.begin) >= range.end; }
  [[nodiscard]] std::uint64_t total() const;

  // The parts of `range` that are absent.
  [[nodiscard]] std::vector<ByteRange> holes(ByteRange range) const;

  [[nodiscard]] const std::vector<ByteRange>& ranges() const { return ranges_; }

  bool operator==(const Extents&) const = default;

 private:
  std::vector<ByteRange> ranges_;
};

}  // namespace mm
