#include "cli/reports.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "cli/map_editor.h"
#include "common/units.h"
#include "server/policy/known_name.h"

namespace mm::cli {

std::string name_in(const Json& item) {
  if (const auto label = item.find("label"); label != item.end())
    return KnownName{.name = text_of(*label, "name"), .part = text_of(*label, "part")}.str();
  return known_name(text_of(item, "url"), text_of(item.value("reply", Json::object()), "name"))
      .str();
}

std::string size_text(const Json& item, std::string_view field) {
  const std::optional<std::uint64_t> size = parse_number(text_of(item, field));
  return size ? format_size(*size) : "-";
}

std::string job_text(const std::string& job) { return job.empty() ? "(no name)" : job; }

std::string some_of(const std::vector<std::string>& names) {
  constexpr std::size_t most_named = 5;
  const std::span first = std::span(names).first(std::min(names.size(), most_named));
  const std::size_t rest = names.size() - first.size();
  return fmt::format("{}{}", fmt::join(first, ", "),
                     rest == 0 ? "" : fmt::format(" and {} more", rest));
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace mm::cli
