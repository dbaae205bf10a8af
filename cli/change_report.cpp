#include "cli/change_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <map>

#include "common/text.h"
#include "common/units.h"

namespace mm::cli {
namespace {

// GitHub takes 65,536 characters, and a recipe adds a few lines.
constexpr std::size_t longest_markdown = 60'000;
constexpr std::size_t longest_markdown_line = 300;
constexpr std::size_t most_markdown_details = 40;

std::string_view noun_for(EntryName::Kind kind) {
  constexpr std::array nouns = {"file", "snapshot", "image", "repository", "reply", "setting"};
  return nouns.at(static_cast<std::size_t>(kind));
}

using FactText = std::string (*)(const EntryChange::Facts&);

std::string version_fact(const EntryChange::Facts& facts) { return abbreviated(facts.version); }
std::string size_fact(const EntryChange::Facts& facts) {
  return facts.size ? format_size(*facts.size) : "";
}
std::string licence_fact(const EntryChange::Facts& facts) { return facts.licence; }

// "old → new", or the one value that there is.
std::string transition(const EntryChange& change, FactText fact,
                       std::string (*format)(std::string_view)) {
  const std::string before = change.before ? fact(*change.before) : "";
  const std::string after = change.after ? fact(*change.after) : "";
  if (before.empty() && after.empty()) return "";
  if (!change.before || !change.after || before == after)
    return format(before.empty() ? after : before);
  const auto or_unknown = [&](const std::string& text) {
    return text.empty() ? "unknown" : format(text);
  };
  return fmt::format("{} → {}", or_unknown(before), or_unknown(after));
}

std::string one_short_line(std::string_view text) {
  if (text.size() <= longest_markdown_line) return without_controls(text);
  std::size_t end = longest_markdown_line;
  while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xc0U) == 0x80U) --end;
  return without_controls(text.substr(0, end)) + "…";
}

// More backticks than the text has in a row, so that it cannot end its own span or block.
std::string fence_for(std::string_view text, std::size_t shortest) {
  std::string fence(shortest, '`');
  while (text.find(fence) != npos) fence += '`';
  return fence;
}

// Inside code, nothing becomes a link, a mention or HTML. A bar would still end a table's cell.
std::string as_code(std::string_view text) {
  const std::string line = boost::replace_all_copy(one_short_line(text), "|", "\\x7c");
  const std::string fence = fence_for(line, 1);
  return fmt::format("{0}{1}{2}{1}{0}", fence, fence.size() == 1 ? "" : " ", line);
}

std::string table_row(const EntryChange& change) {
  return fmt::format("| {} | {} {} | {} | {} | {} |\n", change.state, noun_for(change.kind),
                     as_code(change.name), transition(change, version_fact, as_code),
                     transition(change, size_fact, without_controls),
                     transition(change, licence_fact, as_code));
}

std::string details_section(const EntryChange& change) {
  if (change.details.empty()) return "";
  const std::size_t shown = std::min(change.details.size(), most_markdown_details);
  std::string lines;
  for (const std::string& line : std::span(change.details).first(shown))
    lines += one_short_line(line) + "\n";
  if (shown < change.details.size())
    lines += fmt::format("and {} more\n", change.details.size() - shown);
  return fmt::format("\n### {0}\n\n{1}text\n{2}{1}\n", as_code(change.name), fence_for(lines, 3),
                     lines);
}

std::string tally_of(std::span<const EntryChange> changes) {
  if (changes.empty()) return "Nothing has changed.\n";
  std::map<std::string_view, std::size_t> counts;
  for (const EntryChange& change : changes) ++counts[change.state];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [state, count] : counts) parts.push_back(fmt::format("{} {}", count, state));
  return fmt::format("{}.\n", fmt::join(parts, ", "));
}

Json facts_json(const std::optional<EntryChange::Facts>& facts) {
  if (!facts) return nullptr;
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"version", or_null(facts->version)},
          {"size", facts->size ? Json(*facts->size) : Json()},
          {"licence", or_null(facts->licence)}};
}

}  // namespace

Json json_of(const EntryChange& change) {
  return {{"kind", noun_for(change.kind)},
          {"name", change.name},
          {"state", change.state},
          {"before", facts_json(change.before)},
          {"after", facts_json(change.after)},
          {"details", change.details}};
}

std::string plain_text_of(std::span<const EntryChange> changes) {
  constexpr auto facts = std::to_array<std::pair<std::string_view, FactText>>(
      {{"version", version_fact}, {"size", size_fact}, {"licence", licence_fact}});
  std::string text;
  for (const EntryChange& change : changes) {
    text += fmt::format("{:<8} {} {}\n", change.state, noun_for(change.kind),
                        without_controls(change.name));
    for (const auto& [label, fact] : facts) {
      const std::string value = transition(change, fact, without_controls);
      if (!value.empty()) text += fmt::format("{:9}{}: {}\n", "", label, value);
    }
    for (const std::string& line : change.details)
      text += fmt::format("{:9}{}\n", "", without_controls(line));
  }
  return text + tally_of(changes);
}

std::string markdown_of(std::span<const EntryChange> changes) {
  std::string text = tally_of(changes);
  if (changes.empty()) return text;
  text += "\n| State | What | Version | Size | Licence |\n|---|---|---|---|---|\n";
  for (const auto piece_of : {table_row, details_section}) {
    for (const EntryChange& change : changes) {
      const std::string piece = piece_of(change);
      if (text.size() + piece.size() > longest_markdown)
        return text + "\nThe rest does not fit here. Without `--markdown`, it is all listed.\n";
      text += piece;
    }
  }
  return text;
}

}  // namespace mm::cli
