#include "cli/job_usage.h"

#include <fmt/format.h>

#include <map>
#include <optional>
#include <utility>

#include "cli/manifests.h"
#include "cli/map_file.h"
#include "common/json.h"
#include "config/fields.h"
#include "config/map_text.h"
#include "config/snapshot.h"
#include "server/formats/names.h"
#include "server/policy/entry_names.h"
#include "server/policy/secrets.h"
#include "server/policy/upstream_errors.h"
#include "server/protocols/oci/names.h"

namespace mm::cli {
namespace {

constexpr std::string_view usage_format = "modelmirror-usage-1";

bool has_url_beside(const std::set<std::string>& urls, const Url& url) {
  const std::string path = without_query(url);
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  const auto next = urls.lower_bound(folder);
  return next != urls.end() && next->starts_with(folder);
}

// Only files that may keep an entry of `unused` are opened.
void add_companions(const AdminClient& admin, const UrlMap& map, const Requested& requested,
                    std::set<std::string> unused, References& references) {
  std::vector<std::pair<const Mapping*, Sha256>> unread;
  for (const auto& [url, sha256] : requested.delivered) {
    if (const Mapping* mapping = map.mappings.find(url)) unread.emplace_back(mapping, sha256);
  }
  while (!unread.empty()) {
    const auto [mapping, sha256] = unread.back();
    unread.pop_back();
    if (!has_url_beside(unused, mapping->url)) continue;
    const Result<Json> items =
        admin.list(fmt::format("/blobs/{}/companions?{}&{}", sha256.hex(),
                               query_parameter("name", formats::file_name_of(mapping->url)),
                               query_parameter("url", mapping->url.str())));
    for (const Json& item : items ? *items : Json::array()) {
      const std::string url(string_in(item, "url"));
      if (unused.erase(url) == 0) continue;
      references.companions.insert(url);
      const Mapping* companion = map.mappings.find(url);
      unread.emplace_back(companion, companion->sha256.value_or(Sha256()));
    }
  }
}

void add_manifests(const AdminClient& admin, const UrlMap& map, const Requested& requested,
                   References& references) {
  std::set<std::string> repositories;
  for (const std::string& text : requested.urls) {
    const Result<Url> url = Url::parse(text);
    const std::optional<oci::Name> name = url ? oci::Name::parse(*url) : std::nullopt;
    if (name && name->kind == oci::Name::Kind::manifest) repositories.insert(name->repository);
  }
  for (const std::string& repository : repositories) {
    for (const Mapping* mapping : map.mappings.with_prefix(repository + "/manifests/")) {
      const Sha256 digest = mapping->sha256.value_or(Sha256());
      if (Result<oci::Manifest> manifest = stored_manifest(admin, digest))
        references.manifests.emplace(digest, std::move(*manifest));
    }
  }
}

std::string without_secret(const std::string& name, const Url& url) {
  if (!has_secret_query(url.str())) return name;
  return fmt::format("{} {}", without_query(url), Sha256::of(name).hex());
}

}  // namespace

References references_of(const AdminClient& admin, const UrlMap& map, const Requested& requested) {
  References references;
  add_manifests(admin, map, requested, references);
  const MapEntries so_far = unused_entries(map, requested, references);
  std::set<std::string> unused;
  for (const Mapping* mapping : so_far.mappings) unused.insert(mapping->url.str());
  add_companions(admin, map, requested, std::move(unused), references);
  return references;
}

std::vector<std::string> names_of(const MapEntries& entries) {
  std::vector<EntryName> names;
  std::set<std::string> listed;  // The wholes whose parts need no lines of their own.
  for (const Mapping* mapping : entries.mappings) {
    names.push_back(entry_name_of(*mapping));
    const std::string& whole = names.back().whole;
    if (mapping->snapshot)
      listed.insert(
          resource_of(mapping->url).value_or(Resource()).at(mapping->snapshot->commit).name());
    if (names.back().kind == EntryName::Kind::image && names.back().part.empty())
      listed.insert(whole.substr(0, whole.rfind(':')));
  }
  for (const RecordedReply* reply : entries.replies) {
    names.push_back(entry_name_of(*reply));
    if (names.back().part.empty()) listed.insert(names.back().whole);
  }
  std::set<std::string> lines;
  for (const EntryName& name : names) {
    if (name.part.empty() || !listed.contains(name.whole)) lines.insert(name.str());
  }
  return {lines.begin(), lines.end()};
}

std::string fingerprint_of(const UrlMap& map) {
  std::string text;
  for (const auto& [url, mapping] : map.mappings.items()) text += dump_json(json_of(*mapping));
  for (const auto& [name, reply] : map.replies) text += dump_json({name, json_of(reply)});
  for (const Rule& rule : map.rules) text += dump_json(json_of(rule));
  return Sha256::of(text).hex();
}

std::string id_in_report(const Mapping& mapping) {
  return without_secret(name_of(mapping), mapping.url);
}

std::string id_in_report(const RecordedReply& reply) {
  return without_secret(reply.key.name(), reply.key.url);
}

JobUsage report_of_passed_job(const UrlMap& map, const MapEntries& unused) {
  JobUsage report{.fingerprint = fingerprint_of(map), .has_passed = true};
  for (const Mapping* mapping : unused.mappings) report.unused.insert(id_in_report(*mapping));
  for (const RecordedReply* reply : unused.replies) report.unused.insert(id_in_report(*reply));
  return report;
}

Result<void> write_usage(const fs::path& file, const JobUsage& report) {
  std::error_code ignored;
  if (fs::is_regular_file(file, ignored) && !fs::is_empty(file, ignored) && !read_usage(file)) {
    return invalid(fmt::format("--usage would overwrite {}, which is no report", file.string()),
                   "name another file");
  }
  fs::create_directories(file.parent_path(), ignored);
  const Json document = {{"format", usage_format},
                         {"map", report.fingerprint},
                         {"passed", report.has_passed},
                         {"unused", report.unused}};
  return write_file(file, dump_json(document, 2) + "\n");
}

Result<JobUsage> read_usage(const fs::path& file) {
  const Result<std::string> text = read_text_file(file, max_map_size);
  if (!text) return text.error();
  const Result<Json> document = parse_json(*text);
  const Error foreign = invalid(fmt::format("{} is not a job's report", file.string()),
                                "make one with: modelmirror run --map MAP --usage FILE");
  if (!document || string_in(*document, "format") != usage_format ||
      !member_in(*document, "unused").is_array())
    return foreign;
  JobUsage report{.fingerprint = std::string(string_in(*document, "map")),
                  .has_passed = member_in(*document, "passed") == true};
  for (const Json& id : member_in(*document, "unused")) {
    if (!id.is_string()) return foreign;
    report.unused.insert(id.get<std::string>());
  }
  return report;
}

}  // namespace mm::cli
