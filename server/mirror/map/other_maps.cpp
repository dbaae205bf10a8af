#include "server/mirror/map/other_maps.h"

#include <fmt/format.h>

#include <map>
#include <memory>
#include <ranges>
#include <set>

#include "common/text.h"
#include "server/policy/resumption.h"
#include "server/protocols/adapters.h"

namespace mm {
namespace {

// Some runners give each job a new path.
constexpr std::size_t most_map_records = 1000;
// On others, the jobs of all branches take turns at one path.
constexpr std::size_t most_records_of_a_path = 20;
constexpr Duration life_of_a_replaced_record = 30 * 24h;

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

std::string lease_name(const fs::path& record) { return "map " + record.filename().string(); }

bool is_in_use(Store& store, const fs::path& record) {
  return store.folder().locks().is_leased_elsewhere(lease_name(record));
}

// `prefix` starts the names of the records for one path.
Result<void> remove_old_records(Store& store, std::string_view prefix) {
  std::size_t kept = 0;
  std::size_t kept_of_path = 0;
  const std::multimap<Time, fs::path> records = map_records_in(store.folder().maps());
  for (const auto& [used, record] : std::views::reverse(records)) {
    const bool is_replaced = record.filename().string().starts_with(prefix) && kept_of_path++ != 0;
    const bool is_old = is_replaced && (kept_of_path > most_records_of_a_path ||
                                        used < wall_time() - life_of_a_replaced_record);
    if ((is_old || kept >= most_map_records) && !is_in_use(store, record)) {
      MM_TRY(store.disk().remove(record));
    } else {
      ++kept;
    }
  }
  return {};
}

struct MapRecord {
  Time used;
  fs::path map;
  std::string needs;
  bool is_in_use = false;
};

// A record that goes meanwhile has a successor, which the listing may lack.
Result<std::vector<MapRecord>> read_map_records(Store& store) {
  std::vector<MapRecord> records;
  for (const auto& [used, record] : map_records_in(store.folder().maps())) {
    const Result<std::string> text = read_text(record);
    if (std::error_code unknown;
        !text && fs::symlink_status(record, unknown).type() == fs::file_type::not_found)
      return read_map_records(store);
    if (!text) return text.error();
    const auto [path, needs] = cut(*text, '\0');
    records.push_back({used, path, std::string(needs), is_in_use(store, record)});
  }
  return records;
}

eviction::IsMapped needs_in(std::string_view lines) {
  const auto needs = std::make_shared<std::set<std::string, std::less<>>>();
  for (const std::string_view line : split(lines, '\n')) needs->emplace(line);
  return [needs](const std::string& key) {
    const std::optional<Resource> path = resource_of_key(key);
    return needs->contains(line_for(key)) || (path && needs->contains(line_for(path->revision)));
  };
}

}  // namespace

// A record is the map's path, a zero byte, and a line for each name that the map needs. Jobs in
// containers may have different maps at one path, so its name depends on both.
Result<FolderLocks::Lease> register_map(Store& store, const Secrets& secrets, const fs::path& file,
                                        const UrlMap& map) {
  std::error_code absent;
  if (file.empty() || fs::is_other(file, absent)) return nullptr;
  const std::string path = full_path_of(file);
  const std::string needs = needs_text(map, secrets);
  const std::string prefix = line_for(path);
  const fs::path record = store.folder().maps() / (prefix + line_for(needs));

  const std::scoped_lock lock(store.folder().locks().setup);
  FolderLocks::Lease lease = store.folder().locks().share(lease_name(record));
  fs::last_write_time(record, fs::file_time_type::clock::now(), absent);
  if (!absent) return lease;
  MM_TRY(store.disk().make_directories(store.folder().maps()));
  MM_TRY(replace_file(store.disk(), record, path + '\0' + needs, Readers::everyone));
  MM_TRY(remove_old_records(store, prefix));
  return lease;
}

Result<void> keep_files_of(Store& store, const Secrets& secrets, const UrlMap& map, Time since) {
  MM_TRY(store.flush_accesses());
  const eviction::IsMapped is_needed = needs_in(needs_text(map, secrets));
  return store.catalog().write(Durability::relaxed, eviction::mark_used_since, since, is_needed);
}

Result<eviction::IsMapped> needs_of_other_maps(Store& store, const Secrets& secrets,
                                               const fs::path& own_file) {
  const Result<std::vector<MapRecord>> records = read_map_records(store);
  if (!records) return records.error();
  std::string lines;
  std::map<fs::path, Time> last_uses;
  const fs::path own = own_file.empty() ? own_file : full_path_of(own_file);
  for (const MapRecord& record : *records) {
    if (record.is_in_use || record.map != own) lines += record.needs;
    if (record.map != own) last_uses[record.map] = record.used;
  }
  for (const auto& [file, used] : last_uses) {
    const Result<FileStatus> status = status_of(file);
    if (!status || status->modified < used) continue;
    if (const Result<UrlMap> edited = load_url_map(file)) lines += needs_text(*edited, secrets);
  }
  return needs_in(lines);
}

Result<eviction::IsMapped> needs_of_running_jobs(Store& store) {
  const Result<std::vector<MapRecord>> records = read_map_records(store);
  if (!records) return records.error();
  std::string lines;
  for (const MapRecord& record : *records) {
    if (record.is_in_use) lines += record.needs;
  }
  return needs_in(lines);
}

}  // namespace mm
