#include "server/routes/hub/tree.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <vector>

#include "common/json.h"
#include "server/routes/hub/listing.h"

namespace mm::hub {
namespace {

std::string json_list(const std::vector<std::string_view>& entries) {
  return fmt::format("[{}]", fmt::join(entries, ","));
}

}  // namespace

Result<void> Tree::add_page(std::string_view page) {
  const Error no_tree{Errc::protocol, "the Hub's answer is not a list of files", "try again later"};
  const Result<WithoutXet> plain = without_xet(page);
  const Result<nlohmann::json> parsed = plain ? parse_json(plain->json) : plain.error();
  if (!parsed || !parsed->is_array()) return no_tree;
  for (const nlohmann::json& entry : *parsed) {
    const auto path = entry.find("path");
    if (path == entry.end() || !path->is_string()) return no_tree;
    entries_.emplace(path->get<std::string>(), dump_json(entry));
  }
  return {};
}

std::optional<std::string> Tree::listing(std::string_view folder, bool is_recursive) const {
  const std::string prefix = folder.empty() ? "" : fmt::format("{}/", folder);
  const auto is_inside = [&](auto at) {
    return at != entries_.end() && at->first.starts_with(prefix);
  };
  auto at = entries_.lower_bound(prefix);
  // Git has no empty folders.
  if (!folder.empty() && !is_inside(at)) return std::nullopt;
  std::vector<std::string_view> found;
  while (is_inside(at)) {
    const std::size_t slash = at->first.find('/', prefix.size());
    if (is_recursive || slash == std::string::npos) {
      found.emplace_back((at++)->second);
    } else {
      // '0' follows '/', so this steps over all that is in the subfolder.
      at = entries_.lower_bound(at->first.substr(0, slash) + '0');
    }
  }
  return json_list(found);
}

std::string Tree::entries_of(std::span<const std::string> paths) const {
  std::vector<std::string_view> found;
  for (const std::string& path : paths) {
    if (const auto at = entries_.find(path); at != entries_.end()) found.emplace_back(at->second);
  }
  return json_list(found);
}

}  // namespace mm::hub
