// Adding, replacing and removing mappings.

#include <fmt/format.h>

#include "server/routes/api/api.h"
#include "server/routes/api/fleet.h"
#include "server/routes/api/mapping_view.h"
#include "server/routes/api/snapshots.h"
#include "server/routes/api/source_check.h"
#include "server/routes/api/subject.h"
#include "server/store/attention.h"
#include "server/store/drift.h"
#include "server/store/membership.h"

namespace mm::api {
namespace {

enum class Intent : std::uint8_t { add, replace };

Error belongs_to_file() {
  return {Errc::conflict, "the map file has a mapping of this URL, and the file wins",
          "change it there"};
}

// Whether the mapping has to be recorded. False if it is in force already.
Result<bool> is_change(const EffectiveMap& map, const Mapping& mapping, Intent intent) {
  const Mapping* present = map.find(mapping.url.str());
  if (present != nullptr && *present == mapping) return false;
  if (map.file->mappings.find(mapping.url.str()) != nullptr) return belongs_to_file();
  if (present != nullptr && intent == Intent::add) {
    return Error{Errc::conflict, "this URL has a different mapping already",
                 "edit that one, or remove it first"};
  }
  if (const Ban* order = map.bans->find(mapping)) {
    const Error denial = order->denial();
    return Error{Errc::conflict, denial.cause, denial.remedy};
  }
  if (const Rule* ban = ban_on(*map.file, mapping.url)) {
    const Error denial = denial_by(*ban);
    return Error{Errc::conflict, denial.cause, denial.remedy};
  }
  const Mapping* rival = mapping.path.empty() ? nullptr : map.find_by_path(mapping.path);
  if (rival != nullptr && rival->url != mapping.url &&
      (!mapping.sha256 || rival->sha256 != mapping.sha256)) {
    return Error{Errc::conflict, "another file has this path already", "choose another path"};
  }
  return true;
}

// RFC 9110, 13.1.1. It keeps a form that was opened earlier from undoing what was done since.
Result<void> check_unchanged(const Call& call, const Mapping* present) {
  const Headers& headers = call.request.headers;
  if (!headers.has("If-Match")) return {};
  if (present != nullptr && (headers.get("If-Match") == "*" ||
                             headers.lists("If-Match", tag_of(call.services, *present)))) {
    return {};
  }
  return Error{Errc::precondition_failed, "this mapping has changed since it was read",
               "reload it, and make the change again"};
}

Task<Result<void>> fetch(const Services& services, const Mapping& mapping, bool checks) {
  if (checks) {
    const Result<void> checked = co_await check_sources(services, mapping);
    if (!checked) co_return checked;
  }
  if (mapping.snapshot) {
    const Result<Json> files = co_await store_snapshot(services, mapping);
    co_return files ? Result<void>() : files.error();
  }
  const Target target = target_of(mapping, services.secrets);
  const Result<Entry> entry = co_await services.mirror.cache().ensure(target);
  co_return entry ? Result<void>() : entry.error();
}

Task<Result<void>> fetch_and_upload(const Services& services, const Mapping& mapping, bool checks) {
  const Result<void> stored = co_await fetch(services, mapping, checks);
  if (!stored) co_return stored;
  co_return co_await upload_files(services, mapping);
}

// Takes back what the fetch for a mapping that is not recorded has left behind. Blocks.
Result<void> undo_fetch(const Services& services, const std::string& key,
                        const std::vector<attention::AttentionItem>& earlier) {
  return services.store.catalog().write(Durability::relaxed, attention::restore_fetch_concerns, key,
                                        earlier);
}

// The fetch of ?wait=true, which decides whether the mapping is recorded.
Task<Result<void>> fetch_on_trial(const Services& services, const Additions::Claim& claim,
                                  bool checks) {
  const std::string key = services.secrets.redact(claim->url.str());
  const auto read = [&] { return services.store.catalog().read(attention::fetch_concerns, key); };
  const auto earlier = co_await services.disk.run(std::ref(read));
  if (!earlier) co_return earlier.error();
  Result<void> stored = co_await fetch_and_upload(services, *claim, checks);
  if (stored && services.additions.is_cancelled(claim))
    stored = Error{Errc::conflict, "this mapping was cancelled", "add it again if it is wanted"};
  if (!stored) co_await services.disk.run(undo_fetch, services, key, *earlier);
  co_return stored;
}

// A mapping whose other sources have passed the check no longer depends on its own URL. Blocks.
Result<void> note_sources(const Services& services, const Mapping& mapping, bool are_checked) {
  const bool has_others = std::ranges::any_of(
      mapping.sources, [&](const Url& source) { return source != mapping.url; });
  if (has_others && !are_checked) return {};
  return services.store.catalog().write(Durability::relaxed, drift::set_has_live_source,
                                        services.secrets.redact(mapping.url.str()), has_others);
}

// The mapping is in force by now, so a source that has other bytes can only be reported.
Task<> fetch_in_background(const Services& services, Mapping mapping, bool checks) {
  const std::string key = services.secrets.redact(mapping.url.str());
  Result<void> checked;
  if (checks) checked = co_await check_sources(services, mapping);
  if (!checked && checked.error().code == Errc::wrong_bytes) {
    const std::string detail = checked.error().message();
    co_await services.disk.run(&Store::note_event, services.store, EventKind::wrong_source, key,
                               detail);
  }
  const Result<void> stored = co_await fetch(services, mapping, false);
  services.additions.set_failure(key, stored ? "" : stored.error().message());
}

Task<Result<void>> fetch_or_withdraw(const Services& services, const Additions::Claim& claim,
                                     bool checks, bool is_new) {
  const Result<void> stored = co_await fetch_on_trial(services, claim, checks);
  if (stored) co_return stored;
  if (is_new) {
    Fleet& fleet = *services.fleet;
    const Result<void> withdrawn =
        co_await fleet.workers().run(&Replica::withdraw, fleet.replica(), *claim);
    if (!withdrawn) co_return withdrawn;
  }
  co_return as_rejection(stored.error());
}

Task<Result<Response>> install(const Call& call, const Mapping& given, Intent intent) {
  const Services& services = call.services;
  const Result<Mapping> complete = co_await with_commit(services, given);
  if (!complete) co_return complete.error();
  const Mapping& mapping = *complete;
  const Result<bool> waits = call.flag("wait");
  if (!waits) co_return waits.error();
  const Result<bool> is_checked = call.flag("checked");
  if (!is_checked) co_return is_checked.error();
  const bool checks = !*is_checked;
  const Result<Additions::Claim> claim = services.additions.claim(mapping);
  if (!claim) co_return claim.error();
  const Replica::Check check = [&](const EffectiveMap& map) -> Result<bool> {
    MM_TRY(check_unchanged(call, map.find(mapping.url.str())));
    return is_change(map, mapping, intent);
  };
  Result<bool> is_new = check(*services.map.current());
  if (!is_new) co_return is_new.error();

  const std::string key = services.secrets.redact(mapping.url.str());
  const Store::EvictionLease hold = services.store.hold(key);
  // Without a pin, a hash learned from earlier sources would silently override the new sources.
  const bool may_be_unheeded = *is_new && !mapping.sha256 && !mapping.sources.empty();
  // A first fetch claims its hash for the whole fleet, so the mapping must win any race first.
  const bool is_recorded_first =
      services.fleet != nullptr && intent == Intent::add && !mapping.sha256 && !mapping.snapshot;
  if (*waits && !is_recorded_first) {
    const Result<void> stored = co_await fetch_on_trial(services, *claim, checks);
    if (!stored) co_return as_rejection(stored.error());
  }
  if (*is_new) {
    // Check again, since another node may have recorded a mapping meanwhile.
    is_new = co_await services.disk.run(record_mapping, services, mapping, check);
    if (!is_new) co_return is_new.error();
  }
  if (*waits && is_recorded_first) {
    const Result<void> stored = co_await fetch_or_withdraw(services, *claim, checks, *is_new);
    if (!stored) co_return stored.error();
  }
  services.additions.set_failure(key, "");

  const std::shared_ptr<const EffectiveMap> map = services.map.current();
  const Result<Json> view = co_await services.disk.run(view_of, services, *map, mapping);
  const Executor executor = co_await this_executor();
  if (!*waits) spawn(executor, fetch_in_background(services, mapping, checks && may_be_unheeded));
  if (!view) co_return view.error();
  Response response = json_response(*view, *is_new && intent == Intent::add ? 201 : 200);
  response.headers.add("Location", fmt::format("{}mappings/{}", api_prefix, id_of(key)));
  co_return response;
}

Task<Result<Response>> add_mapping(const Call& call) {
  const Result<Mapping> mapping = co_await read_mapping(call);
  if (!mapping) co_return mapping.error();
  co_return co_await install(call, *mapping, Intent::add);
}

Task<Result<Response>> replace_mapping(const Call& call) {
  const Result<Mapping> mapping = co_await read_mapping(call);
  if (!mapping) co_return mapping.error();
  const Result<Mapping> present = co_await call.services.disk.run(mapping_with_id, call);
  if (!present) co_return present.error();
  if (present->url != mapping->url) {
    co_return Error{Errc::invalid, "the url is not that of the mapping with this id",
                    "add a mapping for another URL with POST"};
  }
  Result<Response> response = co_await install(call, *mapping, Intent::replace);
  if (response && present->sources != mapping->sources) {
    const bool are_checked = call.flag("wait").value();
    co_await call.services.disk.run(note_sources, call.services, *mapping, are_checked);
  }
  co_return response;
}

Result<Response> cancel_addition(const Call& call) {
  const Result<Url> url = call.url();
  if (!url) return url.error();
  if (call.services.additions.cancel(*url)) return Response{.status = 204};
  return Error{Errc::not_found, "no mapping of this URL is being checked",
               "if it has been recorded, remove it"};
}

Result<Mapping> mapping_asked_for(const Call& call) {
  if (!call.id.empty()) return mapping_with_id(call);
  const Result<Url> url = call.url();
  const std::shared_ptr<const EffectiveMap> map = call.services.map.current();
  const Mapping* mapping = url ? map->find(url->str()) : nullptr;
  if (mapping == nullptr) return Error{Errc::not_found};
  return *mapping;
}

// For a single mapping, the reported state includes what other nodes have stored.
template <Result<Response> (*show)(const Call&)>
Task<Result<Response>> looking_up(const Call& call) {
  const Services& services = call.services;
  Result<Mapping> mapping = Error{Errc::not_found};
  if (services.fleet != nullptr) mapping = co_await services.disk.run(mapping_asked_for, call);
  if (mapping && !mapping->snapshot) co_await held_hash(services, *mapping);
  co_return co_await on_worker<show>(call);
}

Result<Response> remove_mapping(const Call& call) {
  const Services& services = call.services;
  const Result<Mapping> mapping = mapping_with_id(call);
  if (!mapping) return mapping.error();
  if (services.map.current()->added->find(mapping->url.str()) == nullptr) return belongs_to_file();
  MM_TRY(check_unchanged(call, &*mapping));
  MM_TRY(erase_mapping(services, mapping->url));
  const std::string key = services.secrets.redact(mapping->url.str());
  services.additions.set_failure(key, "");
  // A later mapping of the URL learns its hash afresh, except that a fleet keeps it until a purge.
  const bool unlearns = services.fleet == nullptr && !services.map.is_mapped(key);
  MM_TRY(services.store.catalog().write(Durability::relaxed, [&](Database& database) {
    drift::forget(database, key);
    if (unlearns) membership::settle(database, key, std::nullopt, wall_time());
  }));
  services.store.invalidate(key);
  return Response{.status = 204};
}

}  // namespace

Routes mapping_routes() {
  return {{"GET", "/mappings", looking_up<list_mappings>, Sharing::reads},
          {"DELETE", "/additions", on_worker<cancel_addition>},
          {"POST", "/mappings", add_mapping, Sharing::changes},
          {"GET", "/mappings/{id}", looking_up<get_mapping>, Sharing::reads},
          {"PUT", "/mappings/{id}", replace_mapping, Sharing::changes},
          {"DELETE", "/mappings/{id}", on_worker<remove_mapping>, Sharing::changes}};
}

}  // namespace mm::api
