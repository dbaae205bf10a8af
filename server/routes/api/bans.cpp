// Removing a model everywhere, and refusing it from then on.
#include <fmt/format.h>

#include <set>

#include "common/json.h"
#include "config/fields.h"
#include "config/snapshot.h"
#include "server/fleet/layout.h"
#include "server/mirror/map/stored_bans.h"
#include "server/routes/api/fleet.h"
#include "server/routes/api/known_files.h"
#include "server/routes/api/labels.h"
#include "server/store/ban_rows.h"
#include "server/store/drift.h"

namespace mm::api {
namespace {

constexpr std::size_t longest_reason = 500;

Json ban_json(const Ban& ban) {
  Json hashes = Json::array();
  for (const Sha256& sha256 : ban.hashes) hashes.push_back(sha256.hex());
  return {{"name", ban.subject.name()},
          {"reason", ban.reason},
          {"time", iso_date(ban.time)},
          {"hashes", hashes}};
}

Result<std::shared_ptr<const Bans>> latest_bans(const Services& services) {
  MM_TRY(services.map.refresh_bans());
  return services.map.current()->bans;
}

// An empty record lifts the ban.
Result<void> record_ban(const Services& services, const Selector& subject,
                        const std::string& record) {
  const std::string name = std::string(ban_rows::prefix) + id_of(subject.name());
  if (services.fleet != nullptr) {
    MM_TRY(
        services.fleet->replica().ledger().append([&] { return Ledger::Values{{name, record}}; }));
  }
  return services.store.catalog().write(Durability::full, ban_rows::put, name, record);
}

struct BanPlan {
  Ban ban;
  std::vector<BannedFile> files;
  std::vector<Mapping> removed;  // The mappings of the admin API.
  std::vector<Mapping> refused;  // The mappings that stay, though jobs do not get their files.
};

Result<Ban> ban_in(const Services& services, const std::string& body) {
  Result<Json> object = parse_json(body);
  if (!object || !object->is_object() || !(*object)["name"].is_string())
    return invalid("the body names nothing to ban", R"(send {"name": …, "reason": …})");
  const Json& reason = (*object)["reason"];
  Result<Selector> subject = selector_for(services, scalar_text((*object)["name"]));
  if (!subject) return subject.error();
  if (!subject->whole().empty())
    return invalid("a ban covers every version, since tags and branches move",
                   fmt::format("ban {}, or the SHA-256 of one file", subject->whole()));
  Ban ban{std::move(*subject), reason.is_null() ? "" : without_controls(scalar_text(reason)),
          wall_time()};
  if (ban.reason.size() > longest_reason)
    return invalid("the reason is too long", fmt::format("give at most {} bytes", longest_reason));
  // A ban is stored by its name, and must mean the same when it is read again.
  const Result<Ban> stored = read_ban(ban_record(ban));
  if (stored && stored->subject.name() == ban.subject.name()) return ban;
  return invalid("this name cannot be stored", "ban the file by its SHA-256");
}

Result<BanPlan> plan_ban(const Services& services, Ban ban) {
  const Result<std::shared_ptr<const Bans>> bans = latest_bans(services);
  const Result<std::vector<KnownFile>> known = bans ? known_files(services) : bans.error();
  if (!known) return known.error();
  for (const Ban& earlier : (*bans)->all()) {
    if (earlier.subject.name() != ban.subject.name()) continue;
    ban.hashes = earlier.hashes;
    if (ban.reason.empty()) ban.reason = earlier.reason;
  }
  BanPlan plan{std::move(ban)};
  plan.files = files_to_ban(plan.ban.subject, *known);
  for (const BannedFile& file : plan.files) {
    if (file.is_refused_by_hash) plan.ban.hashes.insert(file.sha256);
  }
  const Bans only_this({plan.ban});
  const std::shared_ptr<const EffectiveMap> map = services.map.current();
  for (const Mapping* mapping : mappings_in_force(*map)) {
    const bool is_covered = plan.ban.subject.covers(services.secrets.redact(mapping->url.str()));
    if (is_covered && map->file->mappings.find(mapping->url.str()) == nullptr) {
      plan.removed.push_back(*mapping);
    } else if (is_covered || only_this.find(*mapping) != nullptr) {
      plan.refused.push_back(*mapping);
    }
  }
  return plan;
}

Result<Json> ban_plan_json(const Services& services, const BanPlan& plan) {
  const auto named = [&](const std::string& key) { return labelled(services, {{"url", key}}); };
  Json answer = ban_json(plan.ban);
  answer["files"] = answer["removed_mappings"] = answer["refused_mappings"] = Json::array();
  std::uint64_t freed = 0;
  for (const BannedFile& file : plan.files) {
    const auto stored = services.store.catalog().read(blob_rows::find, file.sha256);
    if (!stored) return stored.error();
    if (file.is_removed()) freed += stored->value_or(blob_rows::Row()).size;
    Json item = {{"sha256", file.sha256.hex()},
                 {"size", file.size ? Json(*file.size) : Json()},
                 {"refused_by_hash", file.is_refused_by_hash},
                 {"removed", file.is_removed()},
                 {"urls", Json::array()},
                 {"other_urls", Json::array()}};
    for (const std::string& key : file.keys) item["urls"].push_back(named(key));
    for (const std::string& key : file.other_keys) item["other_urls"].push_back(named(key));
    answer["files"].push_back(std::move(item));
  }
  for (const Mapping& mapping : plan.removed)
    answer["removed_mappings"].push_back(named(services.secrets.redact(mm::name_of(mapping))));
  for (const Mapping& mapping : plan.refused)
    answer["refused_mappings"].push_back(named(services.secrets.redact(mm::name_of(mapping))));
  answer["freed"] = freed;
  return answer;
}

Result<void> remove_from_bucket(Fleet& fleet, const BanPlan& plan) {
  for (const BannedFile& file : plan.files) {
    for (const std::string& key : file.keys) MM_TRY(fleet.replica().purge(key));
    // Another node may have the other files under URLs that this one has never seen.
    if (file.is_refused_by_hash) MM_TRY(fleet.bucket().remove(layout::blob(file.sha256)));
  }
  return {};
}

// The ban comes first, so that no job fetches again what is being removed.
Result<void> carry_out_ban(const Services& services, const BanPlan& plan) {
  MM_TRY(record_ban(services, plan.ban.subject, ban_record(plan.ban)));
  MM_TRY(services.map.refresh_bans());
  for (const Mapping& mapping : plan.removed) {
    MM_TRY(erase_mapping(services, mapping.url));
    MM_TRY(services.store.catalog().write(Durability::relaxed, drift::forget,
                                          services.secrets.redact(mapping.url.str())));
  }
  if (services.fleet != nullptr) MM_TRY(remove_from_bucket(*services.fleet, plan));
  return services.store.note_event(EventKind::banned, plan.ban.subject.name(), plan.ban.reason);
}

Result<Response> ban_named_in(const Call& call, const std::string& body) {
  const Services& services = call.services;
  const Result<bool> is_dry_run = call.flag("dry_run");
  Result<Ban> ban = is_dry_run ? ban_in(services, body) : is_dry_run.error();
  const Result<BanPlan> plan = ban ? plan_ban(services, std::move(*ban)) : ban.error();
  const Result<Json> answer = plan ? ban_plan_json(services, *plan) : plan.error();
  if (!answer) return answer.error();
  if (!*is_dry_run) MM_TRY(carry_out_ban(services, *plan));
  return json_response(*answer, *is_dry_run ? 200 : 201);
}

Task<Result<Response>> add_ban(const Call& call) {
  const Result<std::string> body = co_await call.body();
  if (!body) co_return body.error();
  co_return co_await call.services.disk.run(ban_named_in, call, *body);
}

Result<Response> list_bans(const Call& call) {
  const Result<std::shared_ptr<const Bans>> bans = latest_bans(call.services);
  if (!bans) return bans.error();
  Json items = Json::array();
  for (const Ban& ban : (*bans)->all()) items.push_back(ban_json(ban));
  return page_response(std::move(items), "");
}

// A hash is taken out of every ban that has it.
Result<Response> lift_ban(const Call& call) {
  const Services& services = call.services;
  const Result<Selector> subject = selector_for(services, call.parameter("name"));
  const Result<std::shared_ptr<const Bans>> bans =
      subject ? latest_bans(services) : subject.error();
  if (!bans) return bans.error();
  bool has_lifted = false;
  for (Ban ban : (*bans)->all()) {
    const bool is_named = ban.subject.name() == subject->name();
    if (!is_named && ban.hashes.erase(subject->hash().value_or(Sha256())) == 0) continue;
    MM_TRY(record_ban(services, ban.subject, is_named ? "" : ban_record(ban)));
    has_lifted = true;
  }
  if (!has_lifted)
    return Error{Errc::not_found, subject->name() + " is not banned",
                 "see what is with: modelmirror ban"};
  MM_TRY(services.map.refresh_bans());
  MM_TRY(services.store.note_event(EventKind::unbanned, subject->name(), ""));
  return json_response({{"name", subject->name()}});
}

}  // namespace

Routes ban_routes() {
  return {{"GET", "/bans", on_worker<list_bans>, Sharing::reads},
          {"POST", "/bans", add_ban, Sharing::changes},
          {"DELETE", "/bans", on_worker<lift_ban>, Sharing::changes}};
}

}  // namespace mm::api
