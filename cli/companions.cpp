#include "cli/companions.h"

#include <fmt/format.h>

#include <deque>

#include "cli/upload.h"
#include "server/formats/names.h"
#include "server/policy/map_review.h"
#include "server/policy/secrets.h"

namespace mm::cli {
namespace {

constexpr std::size_t max_set_size = 10'000;

Result<Mapping> fetch_beside(const MapEditor& editor, const Mapping& file,
                             const Companion& companion,
                             const std::optional<fs::path>& local_folder) {
  Mapping mapping{.url = companion.url};
  if (!file.path.empty()) mapping.path = fs::path(file.path).parent_path() / companion.name;
  for (const Url& source : file.sources) {
    if (const Result<Url> beside = formats::url_beside(source, companion.name))
      mapping.sources.push_back(*beside);
  }
  if (std::error_code absent; local_folder && fs::exists(*local_folder / companion.name, absent)) {
    const Result<Stored> stored = upload(editor.admin(), *local_folder / companion.name, mapping);
    if (!stored) return stored.error();
    return pinned_to(mapping, *stored);
  }
  for (const Url& source : mapping.sources) {
    if (const Result<Stored> stored = editor.sample(source, std::nullopt))
      return pinned_to(mapping, *stored);
  }
  mapping.sources.clear();
  Result<Stored> stored = editor.sample(mapping.url, std::nullopt);
  if (stored) return pinned_to(mapping, *stored);
  if (const Result<Stored> cached = editor.look_up({mapping})) return pinned_to(mapping, *cached);
  return Error{stored.error().code,
               fmt::format("{} needs {} beside it: {}", shown(file.url), companion.name,
                           stored.error().cause),
               "add that one first, or give --no-companions"};
}

}  // namespace

Result<std::vector<Companion>> companions_of(const MapEditor& editor, const Mapping& mapping) {
  std::vector<Companion> companions;
  const std::string name = formats::file_name_of(mapping.url);
  // A signature holds for one file only.
  if (!mapping.sha256 || has_credential_query(mapping.url.str())) return companions;
  const Result<Json> items = editor.admin().list(
      fmt::format("/blobs/{}/companions?{}", mapping.sha256->hex(), query_parameter("name", name)));
  if (!items && items.error().code != Errc::not_found) return items.error();
  for (const Json& item : items ? *items : Json::array()) {
    const std::optional<std::string> safe = formats::safe_name(text_of(item, "name"));
    const Result<Url> url = formats::url_beside(mapping.url, safe.value_or(""));
    if (safe && url) companions.push_back({*safe, *url, item.value("required", true)});
  }
  return companions;
}

Result<std::vector<Mapping>> fetch_companions(const MapEditor& editor,
                                              const std::vector<Mapping>& mappings,
                                              const std::optional<fs::path>& local_folder,
                                              const std::set<std::string>& mapped) {
  std::deque<Mapping> set(mappings.begin(), mappings.end());
  std::set<std::string> seen;
  for (const Mapping& mapping : mappings) seen.insert(mapping.url.str());
  for (std::size_t at = 0; at < set.size() && set.size() < mappings.size() + max_set_size; ++at) {
    const Result<std::vector<Companion>> companions = companions_of(editor, set[at]);
    if (!companions) return companions.error();
    for (const Companion& companion : *companions) {
      if (mapped.contains(companion.url.str()) || !seen.insert(companion.url.str()).second)
        continue;
      const Result<std::optional<Item>> present = editor.find(companion.url);
      if (!present) return present.error();
      if (*present) continue;
      const Result<Mapping> fetched = fetch_beside(editor, set[at], companion, local_folder);
      if (fetched) set.push_back(*fetched);
      if (!fetched && companion.is_required) return fetched.error();
    }
  }
  return std::vector(set.begin() + std::ssize(mappings), set.end());
}

}  // namespace mm::cli
