#include "config/merge_conflicts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>

#include "common/json.h"

namespace mm {
namespace {

enum class ConflictPart : std::uint8_t { none, ours, base, theirs };

// Empty if the marker cannot come here.
std::optional<ConflictPart> part_after(ConflictPart part, char marker) {
  using enum ConflictPart;
  if (marker == '<' && part == none) return ours;
  if (marker == '|' && part == ours) return base;
  if (marker == '=' && (part == ours || part == base)) return theirs;
  if (marker == '>' && part == theirs) return none;
  return std::nullopt;
}

Error broken_conflict(std::string cause) {
  return invalid(std::move(cause), "restore the markers with: git checkout --conflict=diff3 FILE");
}

}  // namespace

Result<ConflictSides> sides_of(std::string_view text) {
  ConflictSides sides;
  std::string base;
  bool has_base = true;
  ConflictPart part = ConflictPart::none;
  std::size_t marker_size = 0;
  std::size_t opened_at = 0;
  for (std::size_t number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    // A base that git has itself merged may hold longer markers.
    const std::string_view marker = conflict_marker_in(line);
    if (!marker.empty() && (part == ConflictPart::none || marker.size() == marker_size)) {
      const std::optional<ConflictPart> next = part_after(part, marker.front());
      if (!next)
        return broken_conflict(fmt::format("the {} at line {} is out of place", marker, number));
      if (part == ConflictPart::ours && next == ConflictPart::theirs) has_base = false;
      if (part == ConflictPart::none) opened_at = number;
      marker_size = marker.size();
      part = *next;
      line = absent_line;
    }
    const auto line_of = [&](ConflictPart side) {
      return part == ConflictPart::none || part == side ? line : absent_line;
    };
    sides.ours += line_of(ConflictPart::ours);
    sides.theirs += line_of(ConflictPart::theirs);
    base += line_of(ConflictPart::base);
  }
  if (part != ConflictPart::none)
    return broken_conflict(fmt::format("the conflict at line {} has no end", opened_at));
  if (has_base) sides.base = std::move(base);
  return sides;
}

}  // namespace mm
