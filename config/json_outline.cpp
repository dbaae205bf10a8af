#include "config/json_outline.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include "common/json.h"
#include "common/text.h"

namespace mm {
namespace {

// Past blanks and comments; with `within_line`, no further than the end of the line.
std::size_t skip_blanks(std::string_view text, std::size_t at, bool within_line = false) {
  while (true) {
    at = std::min(text.find_first_not_of(within_line ? " \t" : " \t\r\n", at), text.size());
    const std::size_t length = comment_length(text.substr(at));
    if (length == 0) return at;
    at += length;
  }
}

std::size_t end_of_value(std::string_view text, std::size_t at) {
  if (text[at] == '{' || text[at] == '[') return outline_of(text, at).whole.end;
  if (text[at] != '"') return std::min(text.find_first_of(",]} \t\r\n#/", at), text.size());
  return closing_quote(text, at) + 1;
}

std::size_t start_of_line(std::string_view text, std::size_t at) {
  return text.substr(0, at).find_last_of("\r\n") + 1;
}

std::string indent_at(std::string_view text, std::size_t at) {
  const std::string_view line = text.substr(start_of_line(text, at));
  return std::string(line.substr(0, line.find_first_not_of(" \t")));
}

bool is_line_end(char c) { return c == '\r' || c == '\n'; }

bool starts_line(std::string_view text, std::size_t at) {
  const std::size_t before = text.substr(0, at).find_last_not_of(" \t");
  return before == npos || is_line_end(text[before]);
}

// The line ending of the line before `at`, or else of the line that contains `at`.
std::string_view line_end_near(std::string_view text, std::size_t at) {
  const std::size_t before = text.rfind('\n', at);
  const std::size_t end = before != npos ? before : text.find('\n', at);
  return end != npos && end != 0 && text[end - 1] == '\r' ? "\r\n" : "\n";
}

std::vector<Splice> insertion_into_empty(std::string_view text, const Outline& outline,
                                         std::span<const std::string> members) {
  const std::string outer = indent_at(text, outline.whole.begin);
  const std::string line_end(line_end_near(text, outline.whole.begin));
  const std::string gap = line_end + outer + (outer.empty() ? "  " : outer);
  const std::size_t first = skip_blanks(text, outline.whole.begin + 1, true);
  const std::size_t last = outline.whole.end - 1;
  return {{{first, first}, fmt::format("{}{}", gap, fmt::join(members, "," + gap))},
          {{last, last}, starts_line(text, last) ? "" : line_end + outer}};
}

}  // namespace

const Outline::Member* Outline::find(std::string_view key) const {
  const auto found = std::ranges::find(members, key, &Member::key);
  return found == members.end() ? nullptr : &*found;
}

Outline outline_of(std::string_view text, std::size_t begin) {
  Outline outline;
  outline.whole.begin = skip_blanks(text, begin);
  const bool is_object = text.at(outline.whole.begin) == '{';
  std::size_t at = skip_blanks(text, outline.whole.begin + 1);
  while (text.at(at) != '}' && text[at] != ']') {
    Outline::Member member{.begin = at};
    if (is_object) {
      const std::size_t key_end = end_of_value(text, at);
      member.key = nlohmann::json::parse(text.substr(at, key_end - at)).get<std::string>();
      at = skip_blanks(text, skip_blanks(text, key_end) + 1);
    }
    member.value = {at, end_of_value(text, at)};
    at = skip_blanks(text, member.value.end);
    if (text.at(at) == ',') member.comma = std::exchange(at, skip_blanks(text, at + 1));
    outline.members.push_back(std::move(member));
  }
  outline.whole.end = at + 1;
  return outline;
}

void apply_splices(std::string& text, std::span<const Splice> splices) {
  std::multimap<std::size_t, const Splice*> in_order;
  for (const Splice& splice : splices) in_order.emplace(splice.range.begin, &splice);
  std::string changed;
  std::size_t done = 0;
  for (const auto& [begin, splice] : in_order) {
    changed.append(text, done, begin - done).append(splice->text);
    done = splice->range.end;
  }
  text = changed.append(text, done);
}

std::vector<Splice> insertion(std::string_view text, const Outline& outline, std::size_t place,
                              std::span<const std::string> members) {
  if (members.empty()) return {};
  if (outline.members.empty()) return insertion_into_empty(text, outline, members);
  const Outline::Member& neighbour = outline.members[place == 0 ? 0 : place - 1];
  const bool has_own_line = starts_line(text, neighbour.begin);
  // Right after what comes before, since a comment above the next member belongs to that one.
  std::size_t at = outline.whole.begin + 1;
  if (place != 0) at = neighbour.comma ? *neighbour.comma + 1 : neighbour.value.end;
  if (has_own_line) at = skip_blanks(text, at, true);

  const std::string gap = has_own_line ? std::string(line_end_near(text, neighbour.begin)) +
                                             indent_at(text, neighbour.begin)
                                       : " ";
  const std::string joined = fmt::format("{}", fmt::join(members, "," + gap));
  if (place == 0 && !has_own_line) return {{{at, at}, joined + ", "}};
  if (place == 0 || neighbour.comma) return {{{at, at}, gap + joined + ","}};
  return {{{neighbour.value.end, neighbour.value.end}, ","}, {{at, at}, gap + joined}};
}

void insert_member(std::string& text, const Outline& outline, std::size_t place,
                   std::string_view member) {
  const std::string only(member);
  apply_splices(text, insertion(text, outline, place, {&only, 1}));
}

std::vector<Splice> erasure(std::string_view text, const Outline& outline,
                            std::span<const std::size_t> places) {
  std::vector<Splice> splices;
  std::size_t kept = outline.members.size();  // Those from here on are all erased.
  std::size_t next_gap = npos;                // Where the splice after this one begins.
  std::size_t after_gap = npos;               // The first text after it that stays.
  for (std::size_t at = places.size(); at-- > 0;) {
    const Outline::Member& member = outline.members.at(places[at]);
    if (places[at] + 1 == kept) --kept;
    ByteRange range{member.begin, member.comma ? *member.comma + 1 : member.value.end};
    std::size_t line_end = skip_blanks(text, range.end, true);
    // Several members may share a line.
    const bool joins_next = line_end == next_gap;
    if (joins_next) line_end = after_gap;
    next_gap = range.begin;
    after_gap = line_end;
    if (starts_line(text, range.begin) && is_line_end(text[line_end])) {
      range = {start_of_line(text, range.begin),
               line_end + (text.compare(line_end, 2, "\r\n") == 0 ? 2 : 1)};
      while (!splices.empty() && splices.back().range.begin < range.end) splices.pop_back();
    }
    splices.push_back({range, ""});
  }
  if (kept != 0 && kept != outline.members.size() && !outline.members.back().comma) {
    const std::size_t comma = outline.members[kept - 1].comma.value_or(0);
    splices.push_back({{comma, comma + 1}, ""});
  }
  return splices;
}

void erase_member(std::string& text, const Outline& outline, std::size_t place) {
  apply_splices(text, erasure(text, outline, {&place, 1}));
}

}  // namespace mm
