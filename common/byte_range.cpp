#include "common/byte_range.h"

#include <fmt/format.h>

#include "common/text.h"

namespace mm {
namespace {

// A position too large to represent is still a position: one past the end of every file.
std::optional<std::uint64_t> parse_position(std::string_view digits) {
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string_view::npos) {
    return std::nullopt;
  }
  return parse_number(digits).value_or(open_end - 1);
}

}  // namespace

std::optional<RangeSpec> RangeSpec::parse(std::string_view field) {
  const auto [unit, spec] = cut(field, '=');
  if (!iequals(trim(unit), "bytes") || spec.find('-') == std::string_view::npos) {
    return std::nullopt;
  }
  const auto [low, high] = cut(trim(spec, " \t,"), '-');
  const std::optional<std::uint64_t> first = parse_position(low);
  const std::optional<std::uint64_t> last = parse_position(high);

  if (low.empty() && last) return RangeSpec{std::nullopt, last};
  if (!first || (!high.empty() && (!last || *last < *first))) return std::nullopt;
  return RangeSpec{first, last};
}

std::optional<ByteRange> select_range(std::string_view field, std::uint64_t file_size) {
  const std::optional<RangeSpec> spec = RangeSpec::parse(field);
  if (!spec) return std::nullopt;
  const auto [first, last] = *spec;
  if (!first) return ByteRange{file_size - std::min(*last, file_size), file_size};
  if (*first >= file_size) return ByteRange{};
  return ByteRange{*first, last ? std::min(*last + 1, file_size) : file_size};
}

std::string range_field(ByteRange range) {
  if (range.end == open_end) return fmt::format("bytes={}-", range.begin);
  return fmt::format("bytes={}-{}", range.begin, range.end - 1);
}

std::optional<ContentRange> ContentRange::parse(std::string_view field) {
  if (!istarts_with(field, "bytes")) return std::nullopt;
  const auto [span, total] = cut(trim(field.substr(5), " ="), '/');
  const auto [low, high] = cut(span, '-');
  const std::optional<std::uint64_t> first = parse_number(low);
  const std::optional<std::uint64_t> last = parse_number(high);
  const std::optional<std::uint64_t> size = parse_number(total);
  if (!first || !last || !size || *last < *first || *last >= *size) return std::nullopt;
  return ContentRange{{*first, *last + 1}, *size};
}

std::string ContentRange::str() const {
  return fmt::format("bytes {}-{}/{}", range.begin, range.end - 1, file_size);
}

}  // namespace mm
