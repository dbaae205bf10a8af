#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

namespace mm {

// The end of a range that runs as far as the file does.
constexpr std::uint64_t open_end = std::numeric_limits<std::uint64_t>::max();

// Half-open: `end` is the first byte that is not in it.
struct ByteRange {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  [[nodiscard]] std::uint64_t size() const { return empty() ? 0 : end - begin; }
  [[nodiscard]] bool empty() const { return end <= begin; }
  [[nodiscard]] bool contains(std::uint64_t offset) const {
    return begin <= offset && offset < end;
  }
  [[nodiscard]] ByteRange within(ByteRange other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  [[nodiscard]] ByteRange first(std::uint64_t count) const {
    return {begin, begin + std::min(size(), count)};
  }

  bool operator==(const ByteRange&) const = default;
};

// One range as a client writes it. Without `first`, `last` counts the bytes at the file's end.
struct RangeSpec {
  std::optional<std::uint64_t> first;
  std::optional<std::uint64_t> last;

  // Nothing if the field is malformed, has another unit, or has several ranges.
  static std::optional<RangeSpec> parse(std::string_view field);
};

// The bytes of a file that a Range field selects: an empty range if it cannot be satisfied, and
// nothing if the field is to be ignored.
std::optional<ByteRange> select_range(std::string_view field, std::uint64_t file_size);

// The value of a Range field.
std::string range_field(ByteRange range);

struct ContentRange {
  ByteRange range;
  std::uint64_t file_size = 0;

  // Only a range that lies within a stated size.
  static std::optional<ContentRange> parse(std::string_view field);
  [[nodiscard]] std::string str() const;

  bool operator==(const ContentRange&) const = default;
};

}  // namespace mm
