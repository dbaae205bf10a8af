// Moving a mapping to other bytes.

#include <fmt/format.h>

#include "common/json.h"
#include "config/map_text.h"
#include "config/snapshot.h"
#include "server/fleet/fleet.h"
#include "server/mirror/live_map.h"
#include "server/mirror/mirror.h"
#include "server/routes/api/fleet.h"
#include "server/routes/api/sample.h"
#include "server/routes/api/snapshots.h"
#include "server/routes/api/subject.h"
#include "server/routes/hub/snapshots.h"
#include "server/store/activity.h"
#include "server/store/aside.h"
#include "server/store/drift.h"
#include "server/store/versions.h"

namespace mm::api {
namespace {

Result<Sha256> version_before(const Services& services, const std::string& key,
                              const std::optional<Sha256>& held) {
  // This node may have missed some versions.
  if (services.fleet != nullptr) {
    if (const auto before = services.fleet->replica().hash_before(key, held)) return *before;
  }
  MM_TRY(services.store.flush_uses());
  Result<std::vector<versions::Artifact>> history =
      services.store.catalog().read(versions::list, PageRequest{.key = key, .limit = 1000});
  if (!history) return history.error();
  std::erase_if(*history, [&](const auto& artifact) { return artifact.version.sha256 == held; });
  const auto latest = std::ranges::max_element(*history, {}, &versions::Artifact::used_at);
  if (latest != history->end()) return latest->version.sha256;
  return Error{Errc::not_found, "no other version of this URL is stored",
               "name the hash to go back to"};
}

// The hash that the query asks for: one that it names, the one before, or else upstream's.
Task<Result<Sha256>> hash_to_accept(const Call& call, const Mapping& mapping,
                                    const std::optional<Sha256>& held) {
  const Services& services = call.services;
  const Result<std::optional<Sha256>> named = call.hash("sha256");
  const Result<bool> undoes = named ? call.flag("undo") : named.error();
  if (!undoes) co_return undoes.error();
  if (*named) co_return **named;
  const std::string key = services.secrets.conceal(mapping.url.str());
  if (*undoes) co_return co_await services.disk.run(version_before, services, key, held);
  const Sampling sampling{.url = mapping.url, .trusts_validators = false};
  const Result<Version> found = co_await take_sample(services, sampling);
  if (!found) co_return as_rejection(found.error());
  co_return found->sha256;
}

// Other sources have the bytes of before, so the URL itself goes first if it has these, else last.
Result<Mapping> repinned(const Services& services, Mapping mapping, const Sha256& sha256) {
  const Result<Knowledge> upstream = services.store.catalog().read(
      versions::knowledge_of, EntryKey{aside_key(services.secrets.conceal(mapping.url.str()))});
  if (!upstream) return upstream.error();
  mapping.sha256 = sha256;
  mapping.size.reset();
  std::vector<Url>& sources = mapping.sources;
  if (sources.empty()) return mapping;
  const bool was_source = std::erase(sources, mapping.url) != 0;
  if (!upstream->entry || upstream->entry->version.sha256 == sha256) {
    sources.insert(sources.begin(), mapping.url);
  } else if (was_source) {
    sources.push_back(mapping.url);
  }
  return mapping;
}

Result<void> conclude(const Services& services, const Subject& subject, const Mapping& next,
                      const std::string& before) {
  const std::string key = services.secrets.conceal(next.url.str());
  if (subject.is_by_id && services.map.current()->file->mappings.find(next.url.str()) == nullptr) {
    MM_TRY(record_mapping(services, next, [](const MapInForce& /*map*/) { return true; }));
  } else if (services.fleet != nullptr && !next.snapshot) {
    MM_TRY(services.fleet->replica().accept(key, *next.sha256, Sha256::from_hex(before)));
  }
  MM_TRY(services.store.catalog().write(Durability::relaxed, drift::forget, key));
  return services.store.note_event(
      "accepted", key,
      fmt::format("{} in place of {}", next.snapshot ? next.snapshot->commit : next.sha256->hex(),
                  before));
}

Result<Mapping> snapshot_before(const Services& services, const Mapping& snapshot) {
  const Result<std::vector<activity::Event>> events = services.store.catalog().read(
      activity::events, PageRequest{.key = snapshot.url.str(), .limit = activity::retained_rows});
  if (!events) return events.error();
  const auto last = std::ranges::find(*events, "accepted", &activity::Event::kind);
  // Another node of a fleet may have moved it since.
  if (last == events->end() || !last->detail.starts_with(snapshot.snapshot->commit)) {
    return Error{Errc::not_found, "the commit before this one is not on record here",
                 "name one with: modelmirror add NAME --commit ID"};
  }
  Mapping before = snapshot_of(*HubPath::of(snapshot.url), split(last->detail, ' ').back());
  before.snapshot->include = snapshot.snapshot->include;
  before.note = snapshot.note;
  return before;
}

Task<Result<Response>> accept_snapshot(const Call& call, const Subject& subject) {
  const Services& services = call.services;
  const Result<bool> undoes = call.flag("undo");
  if (!undoes) co_return undoes.error();
  Result<Mapping> next;
  if (*undoes) next = co_await services.disk.run(snapshot_before, services, subject.mapping);
  if (!*undoes) next = co_await hub::with_current_commit(services, subject.mapping);
  if (!next) co_return as_rejection(next.error());
  Result<Json> answer = co_await store_snapshot(services, *next);
  if (!answer) co_return as_rejection(answer.error());
  const Result<void> uploaded = co_await upload_files(services, *next);
  if (!uploaded) co_return uploaded.error();
  const std::string& before = subject.mapping.snapshot->commit;
  if (before != next->snapshot->commit) {
    const Result<void> done =
        co_await services.disk.run(conclude, services, subject, *next, before);
    if (!done) co_return done.error();
  }
  (*answer)["previous_commit"] = before;
  if (!subject.is_by_id) (*answer)["mapping"] = json_of(*next);
  co_return json_response(*answer);
}

// The mapping as a member of a map file's "mappings".
std::string map_line(const Services& services, Mapping mapping) {
  mapping.url = concealed(mapping.url, services.secrets);
  for (Url& source : mapping.sources) source = concealed(source, services.secrets);
  return fmt::format("{}: {}", dump_json(key_of(mapping)),
                     inline_text(value_of(mapping, services.map.current()->file->base)));
}

Result<Mapping> with_stored_pin(const Services& services, const Mapping& mapping,
                                const Sha256& sha256) {
  const auto row = services.store.catalog().read(blob_rows::find, sha256);
  if (!row) return row.error();
  if (!*row) return Error{Errc::not_found, "no stored file has this hash", "check for drift again"};
  Result<Mapping> next = repinned(services, mapping, sha256);
  if (next && mapping.size) next->size = (*row)->size;
  return next;
}

Task<Result<Mapping>> proposed(const Call& call, const Mapping& mapping) {
  const Services& services = call.services;
  if (mapping.snapshot) {
    const Result<bool> undoes = call.flag("undo");
    if (!undoes) co_return undoes.error();
    if (*undoes) co_return co_await services.disk.run(snapshot_before, services, mapping);
    const Result<Mapping> next = co_await hub::with_current_commit(services, mapping);
    co_return next ? next : as_rejection(next.error());
  }
  const Result<std::optional<Sha256>> held = co_await held_hash(services, mapping);
  if (!held) co_return held.error();
  const Result<Sha256> hash = co_await hash_to_accept(call, mapping, *held);
  if (!hash) co_return hash.error();
  co_return co_await services.disk.run(with_stored_pin, services, mapping, *hash);
}

// What accepting would make of the mapping. Jobs keep getting what they got.
Task<Result<Response>> preview(const Call& call, const Mapping& mapping) {
  const Result<Mapping> next = co_await proposed(call, mapping);
  if (!next) co_return next.error();
  const Json answer = {{"url", call.services.secrets.conceal(name_of(mapping))},
                       {"old_line", map_line(call.services, mapping)},
                       {"new_line", map_line(call.services, *next)}};
  co_return json_response(answer);
}

Task<Result<Response>> accept(const Call& call) {
  const Services& services = call.services;
  const Result<Subject> subject = co_await read_subject(call);
  const Result<bool> is_dry_run = subject ? call.flag("dry_run") : subject.error();
  if (!is_dry_run) co_return is_dry_run.error();
  const Mapping& mapping = subject->mapping;
  if (*is_dry_run) co_return co_await preview(call, mapping);
  if (subject->is_by_id && (mapping.sha256 || mapping.snapshot) &&
      services.map.current()->file->mappings.find(mapping.url.str()) != nullptr) {
    co_return Error{Errc::conflict, "the map file pins this URL, and the server never writes it",
                    "run: modelmirror accept URL --map FILE"};
  }
  if (mapping.snapshot) co_return co_await accept_snapshot(call, *subject);
  const Store::Hold hold = services.store.hold(services.secrets.conceal(mapping.url.str()));
  const Result<std::optional<Sha256>> before = co_await held_hash(services, mapping);
  if (!before) co_return before.error();
  const Result<Sha256> hash = co_await hash_to_accept(call, mapping, *before);
  if (!hash) co_return hash.error();

  Result<Mapping> next = mapping;
  if (*before != *hash) next = co_await services.disk.run(repinned, services, mapping, *hash);
  if (!next) co_return next.error();
  next->sha256 = *hash;
  const Target target = target_of(*next, services.secrets);
  const Result<Entry> stored = co_await services.mirror.stock().ensure(target);
  if (!stored) co_return as_rejection(stored.error());
  const Result<void> uploaded = co_await upload_files(services, *next);
  if (!uploaded) co_return uploaded.error();
  if (mapping.size) next->size = stored->version.size;
  // A map file's pin can have gone back without the fleet.
  std::optional<Sha256> replaced = *before;
  if (replaced == *hash && services.fleet != nullptr)
    replaced = services.fleet->replica().hold_on(target.key).value_or(*hash);
  if (replaced != *hash) {
    const std::string old = replaced ? replaced->hex() : "nothing";
    const Result<void> done = co_await services.disk.run(conclude, services, *subject, *next, old);
    if (!done) co_return done.error();
  }
  Json answer = {{"url", target.key},
                 {"sha256", hash->hex()},
                 {"size", stored->version.size},
                 {"previous_sha256", hash_json(replaced)}};
  if (!subject->is_by_id) answer["mapping"] = mm::json_of(*next);
  co_return json_response(answer);
}

}  // namespace

Routes acceptance_routes() { return {{"POST", "/acceptances", accept, Sharing::changes}}; }

}  // namespace mm::api
