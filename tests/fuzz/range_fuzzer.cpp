// The input is read as a Range field, as a Content-Range field, and as ranges that arrive.

#include <bitset>

#include "common/byte_range.h"
#include "common/extents.h"
#include "tests/fuzz/property.h"

namespace mm::fuzz {
namespace {

void check_range(std::string_view field, std::uint64_t size) {
  const std::optional<ByteRange> range = select_range(field, size);
  if (!range || range->empty()) return;
  ++accepted;
  require(range->end <= size, "a range lies within the file");
  require(select_range(range_field(*range), size) == range, "a range survives being written");
  const ContentRange label{*range, size};
  require(ContentRange::parse(label.str()) == label, "so does its label");
}

void check_label(std::string_view field) {
  const std::optional<ContentRange> label = ContentRange::parse(field);
  if (!label) return;
  require(!label->range.empty() && label->range.end <= label->file_size, "a label is possible");
  require(ContentRange::parse(label->str()) == label, "a label survives being written");
}

void check_extents(std::string_view bytes) {
  Extents extents;
  std::bitset<300> present;
  for (std::size_t at = 0; at + 1 < std::min<std::size_t>(bytes.size(), 64); at += 2) {
    const std::uint64_t begin = static_cast<std::uint8_t>(bytes[at]);
    const ByteRange range{begin, begin + static_cast<std::uint8_t>(bytes[at + 1]) % 16};
    extents.add(range);
    for (std::uint64_t offset = range.begin; offset < range.end; ++offset) present.set(offset);
  }
  require(extents.total() == present.count(), "extents count what has arrived");
  for (const ByteRange hole : extents.holes({0, present.size()})) {
    require(hole.end == present.size() || extents.reach(hole.end) > hole.end, "holes are whole");
    for (std::uint64_t offset = hole.begin; offset < hole.end; ++offset) {
      require(!present[offset] && extents.reach(offset) == offset, "a hole has no byte");
      present.set(offset);
    }
  }
  require(present.all(), "every byte is in an extent or a hole");
}

}  // namespace
}  // namespace mm::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace mm;
  const std::string_view text = fuzz::text_of(data, size);
  for (const std::uint64_t file_size : {0UL, 1UL, 1000UL, open_end / 2}) {
    fuzz::check_range(text, file_size);
  }
  fuzz::check_label(text);
  fuzz::check_extents(text);
  return 0;
}
