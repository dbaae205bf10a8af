#include "server/mirror/map/other_maps.h"

#include <fmt/format.h>

#include <map>
#include <memory>
#include <set>

#include "common/text.h"
#include "server/policy/resumption.h"
#include "server/protocols/adapters.h"

namespace mm {
namespace {

// Some runners give each job a new path.
constexpr std::size_t most_map_records = 1000;

// Names are recorded as fingerprints, since a CI cache may be public.
std::string line_for(std::string_view name) { return fmt::format("{:016x}", fingerprint(name)); }

std::string needs_text(const UrlMap& map, const Secrets& secrets) {
  std::string text;
  const auto add = [&](std::string_view name) { text.append(line_for(name)) += '\n'; };
  for (const auto& [url, mapping] : map.mappings.items()) {
    add(secrets.redact(url));
    if (mapping->sha256) add(blob_key(*mapping->sha256));
    if (mapping->snapshot) add(mapping->snapshot->commit);
  }
  return text;
}

fs::path full_path_of(const fs::path& file) {
  std::error_code unknown;
  return fs::weakly_canonical(fs::absolute(file, unknown), unknown);
}

std::multimap<Time, fs::path> map_records_in(const fs::path& folder) {
  std::multimap<Time, fs::path> records;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    if (const Result<FileStatus> status = status_of(entry.path()))
      records.emplace(status->modified, entry.path());
  }
  return records;
}

}  // namespace

// A record is the map's path, a zero byte, and a line for each name that the map needs.
Result<void> register_map(Store& store, const Secrets& secrets, const fs::path& file,
                          const UrlMap& map) {
  if (std::error_code absent; !fs::is_regular_file(file, absent)) return {};
  const std::string path = full_path_of(file);
  const fs::path record = store.folder().maps() / line_for(path);
  const std::string text = path + '\0' + needs_text(map, secrets);
  if (const Result<std::string> present = read_text(record); present && *present == text) return {};

  const std::scoped_lock lock(store.folder().locks().setup);
  MM_TRY(store.disk().make_directories(store.folder().maps()));
  MM_TRY(replace_file(store.disk(), record, text, Readers::everyone));
  for (auto records = map_records_in(store.folder().maps()); records.size() > most_map_records;
       records.erase(records.begin()))
    MM_TRY(store.disk().remove(records.begin()->second));
  return {};
}

Result<eviction::IsMapped> needs_of_other_maps(Store& store, const Secrets& secrets,
                                               const fs::path& own_file) {
  const auto needs = std::make_shared<std::set<std::string, std::less<>>>();
  for (const auto& [written, record] : map_records_in(store.folder().maps())) {
    const Result<std::string> text = read_text(record);
    if (!text) return text.error();
    const auto [path, recorded] = cut(*text, '\0');
    if (!own_file.empty() && path == full_path_of(own_file).string()) continue;
    const Result<FileStatus> status = status_of(path);
    const Result<UrlMap> edited =
        status && status->modified >= written ? load_url_map(path) : Result<UrlMap>(Error());
    const std::string lines = edited ? needs_text(*edited, secrets) : std::string(recorded);
    for (const std::string_view line : split(lines, '\n')) needs->emplace(line);
  }
  return eviction::IsMapped([needs](const std::string& key) {
    const std::optional<Resource> path = resource_of_key(key);
    return needs->contains(line_for(key)) || (path && needs->contains(line_for(path->revision)));
  });
}

}  // namespace mm
