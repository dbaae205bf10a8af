#include "server/routes/api/snapshots.h"

#include "common/json.h"
#include "config/fields.h"
#include "config/snapshot.h"
#include "server/protocols/adapters.h"
#include "server/routes/api/subject.h"
#include "server/routes/driver/snapshots.h"
#include "server/store/attention.h"
#include "server/store/blob_refs.h"
#include "server/store/inventory.h"
#include "server/store/versions.h"

namespace mm::api {
namespace {

// A longer path might not fit into a URL.
constexpr std::size_t longest_named_path = 1000;

std::optional<Resource> path_at_commit(std::string_view key) {
  const std::optional<Resource> path = resource_of_key(key);
  return path && path->is_at_commit() ? path : std::nullopt;
}

// All public versions at a commit: listings, files, and records that a file is absent.
std::vector<Version> versions_at(Database& database, const std::string& commit) {
  std::vector<Version> versions;
  for (const std::string& key : blob_refs::public_keys_with(database, commit)) {
    if (!path_at_commit(key)) continue;
    const std::optional<Entry> entry = versions::record_of_key(database, {key}).entry;
    if (entry && entry->version.visibility == Visibility::everyone)
      versions.push_back(entry->version);
  }
  return versions;
}

Result<Response> list_records(const Call& call) {
  if (!is_commit(call.id))
    return Error{Errc::invalid, "this is not a commit", "give its 40 hex digits"};
  const Result<std::vector<Version>> versions =
      call.services.store.catalog().read(versions_at, call.id);
  if (!versions) return versions.error();
  Json items = Json::array();
  for (const Version& version : *versions) {
    const ResponseMeta& about = version.description;
    items.push_back({{"url", version.key},
                     {"sha256", version.sha256.hex()},
                     {"size", version.size},
                     {"status", about.status},
                     {"etag", about.etag},
                     {"last_modified", http_date(about.last_modified)},
                     {"headers", about.headers.wire()}});
  }
  return page_response(std::move(items), "");
}

Result<Version> version_in(const Json& record, std::string_view commit) {
  const auto text = [&](std::string_view field) {
    const Json* value = record.is_object() ? find_field(record, field) : nullptr;
    return value != nullptr ? scalar_text(*value) : "";
  };
  const std::optional<Resource> path = path_at_commit(text("url"));
  const std::optional<Sha256> sha256 = Sha256::from_hex(text("sha256"));
  const std::optional<std::uint64_t> size = parse_number(text("size"));
  if (!path || path->revision != commit || !sha256 || !size ||
      (text("status") != "200" && text("status") != "404")) {
    return Error{Errc::invalid, "this is not a record of that commit", "send one as GET gives it"};
  }
  Headers headers = Headers::parse(text("headers")).end_to_end();
  headers.remove("Content-Length");
  return Version{
      .key = path->url().str(),
      .sha256 = *sha256,
      .size = *size,
      .description = {.status = text("status") == "200" ? 200 : 404,
                      .etag = printable(text("etag")),
                      .last_modified = parse_http_date(text("last_modified")).value_or(Time()),
                      .headers = headers,
                      .source = "upload"}};
}

Result<Response> insert_record(const Call& call, const std::string& body) {
  const Result<Json> record = parse_json(body);
  const Result<Version> version = record ? version_in(*record, call.id) : record.error();
  if (!version) return version.error();
  const Result<std::optional<Version>> readable =
      call.services.store.find_readable(version->sha256, "");
  if (!readable) return readable.error();
  const Result<bool> is_inserted =
      *readable ? call.services.store.reuse({.version = *version}) : false;
  if (!is_inserted) return is_inserted.error();
  if (*is_inserted) return json_response({{"url", version->key}}, 201);
  return Error{Errc::unprocessable, "its file is not stored", "upload that first"};
}

Task<Result<Response>> add_record(const Call& call) {
  const Result<std::string> body = co_await call.body();
  if (!body) co_return body.error();
  co_return co_await call.services.disk.run(insert_record, call, *body);
}

}  // namespace

Task<Result<Mapping>> with_commit(const Services& services, const Mapping& mapping) {
  if (!mapping.snapshot || !mapping.snapshot->commit.empty()) co_return mapping;
  Result<Mapping> current = co_await driver::with_current_commit(services, mapping);
  // The Hub answers 401 for a repository that does not exist, so as not to reveal the private ones.
  if (!current && current.error().upstream_status == 401) {
    co_return Error{Errc::unprocessable,
                    name_of(mapping) + " does not exist, or is private: " + current.error().cause,
                    "check its spelling; if it is private, " + current.error().remedy};
  }
  if (!current) co_return as_rejection(current.error());
  co_return current;
}

Task<Result<Json>> store_snapshot(const Services& services, const Mapping& snapshot) {
  const Time began = wall_time();
  const Result<std::vector<Entry>> entries = co_await driver::fetch_snapshot(services, snapshot);
  if (!entries) co_return entries.error();
  // A listing is read as it arrives, and may not be committed yet.
  const std::vector<std::shared_ptr<Fill>> fills = services.fills.all();
  for (const std::shared_ptr<Fill>& fill : fills) {
    const std::optional<Resource> path = path_at_commit(fill->spec().entry.key);
    if (!path || path->revision != snapshot.snapshot->commit ||
        path->kind != Resource::Kind::document)
      continue;
    co_await fill->wait();
  }
  Json files = Json::array();
  std::uint64_t size = 0;
  bool has_fetched = false;
  for (const Entry& entry : *entries) {
    const Version& file = entry.version;
    files.push_back({{"url", file.key}, {"sha256", file.sha256.hex()}, {"size", file.size}});
    size += file.size;
    has_fetched = has_fetched || file.fetched_at >= began;
  }
  co_return Json{{"url", name_of(snapshot)},
                 {"commit", snapshot.snapshot->commit},
                 {"size", size},
                 {"fetched", has_fetched},
                 {"files", files}};
}

// An approximation, since a snapshot's listing is stored before its files.
Result<bool> has_snapshot(const Services& services, const Mapping& snapshot) {
  const std::string& commit = snapshot.snapshot->commit;
  const auto is_of_commit = [&](const auto& fill) {
    return fill->spec().entry.key.find(commit) != std::string::npos;
  };
  if (std::ranges::any_of(services.fills.all(), is_of_commit)) return false;
  const Resource revision = resource_of(snapshot.url)->at(commit);
  const std::vector<std::string>& include = snapshot.snapshot->include;
  return services.store.catalog().read([&](Database& database) {
    const std::string files = revision.file("").url().str();
    if (inventory::has_lost_file(database, files) || attention::has_damage_under(database, files))
      return false;
    // An "include" that only names files needs no listing.
    const auto is_stored = [&](const std::string& path) {
      return blob_refs::has_entry(database, revision.file(path).url().str());
    };
    const auto is_short = [](const std::string& path) { return path.size() < longest_named_path; };
    return blob_refs::has_entry(database, revision.listing().url().str()) ||
           (!include.empty() && std::ranges::all_of(include, is_short) &&
            std::ranges::all_of(include, is_stored));
  });
}

Routes snapshot_routes() {
  return {{"GET", "/snapshots/{commit}", on_worker<list_records>},
          {"POST", "/snapshots/{commit}", add_record}};
}

}  // namespace mm::api
