#include "common/extents.h"

namespace mm {

void Extents::add(ByteRange range) {
  if (range.empty()) return;
  const auto first = std::ranges::lower_bound(ranges_, range.begin, {}, &ByteRange::end);
  const auto last = std::ranges::upper_bound(ranges_, range.end, {}, &ByteRange::begin);
  if (first != last) {
    range = {std::min(range.begin, first->begin), std::max(range.end, std::prev(last)->end)};
  }
  ranges_.insert(ranges_.erase(first, last), range);
}

void Extents::add(const Extents& others) {
  for (const ByteRange range : others.ranges_) add(range);
}

std::uint64_t Extents::reach(std::uint64_t offset) const {
  const auto next = std::ranges::upper_bound(ranges_, offset, {}, &ByteRange::end);
  return next != ranges_.end() && next->contains(offset) ? next->end : offset;
}

std::uint64_t Extents::total() const {
  std::uint64_t bytes = 0;
  for (const ByteRange range : ranges_) bytes += range.size();
  return bytes;
}

std::vector<ByteRange> Extents::holes(ByteRange range) const {
  std::vector<ByteRange> found;
  for (const ByteRange present : ranges_) {
    const ByteRange before = range.within({0, present.begin});
    if (!before.empty()) found.push_back(before);
    range.begin = std::max(range.begin, present.end);
  }
  if (!range.empty()) found.push_back(range);
  return found;
}

}  // namespace mm
