// Comparing mappings with their own URLs, and moving them to other bytes.

#include "server/store/drift.h"

#include <fmt/format.h>

#include "server/mirror/live_map.h"
#include "server/mirror/mirror.h"
#include "server/routes/address.h"
#include "server/routes/api/sample.h"
#include "server/routes/api/subject.h"
#include "server/store/aside.h"
#include "server/store/versions.h"

namespace mm::api {
namespace {

Json json_of(const drift::Finding& finding) {
  return {{"id", id_of(finding.key)},
          {"url", finding.key},
          {"state", finding.state},
          {"sha256", hash_json(finding.sha256)},
          {"upstream_sha256", hash_json(finding.upstream_sha256)},
          {"detail", finding.detail},
          {"acknowledged", finding.acknowledged},
          {"checked_at", iso_date(finding.checked_at)}};
}

// S3 says 403 of a key that it lacks, and other hosts put a page in a file's place.
bool means_gone(const Error& error) {
  const int status = error.upstream_status;
  return status == 403 || status == 404 || status == 410 || error.code == Errc::impostor;
}

// The hash that jobs get for a mapping, if it has one yet. Stored bytes become its history.
Task<Result<std::optional<Sha256>>> held_hash(const Services& services, const Mapping& mapping) {
  const Target target = target_of(mapping, services.secrets);
  const std::string everyone;
  const std::shared_ptr<const MapInForce> map = services.map.current();
  const Mapping* in_force = map->find(mapping.url.str());
  if (mapping.sha256 && in_force != nullptr && *in_force != mapping) co_return mapping.sha256;
  const Result<Stock::Holding> held = co_await services.mirror.stock().look_up(target, everyone);
  if (!held) co_return held.error();
  co_return expected_hash(target, held->known);
}

Task<Result<drift::Finding>> compare(const Services& services, const Mapping& mapping,
                                     bool in_full) {
  const Result<std::optional<Sha256>> held = co_await held_hash(services, mapping);
  if (!held) co_return held.error();
  const Target target = target_of(mapping, services.secrets);
  drift::Finding finding{.key = target.key, .sha256 = *held};
  Sampling sampling{.url = mapping.url, .trusts_validators = !in_full, .retries = false};
  Result<Version> found = co_await take_sample(services, sampling);
  if (!found && found.error().code == Errc::impostor && finding.sha256) {
    sampling.sha256 = finding.sha256;  // A pin may well be that of a page.
    const Result<Version> pinned = co_await take_sample(services, sampling);
    if (pinned) found = pinned;
  }
  if (!found) {
    if (is_our_failure(found.error()) || found.error().code == Errc::offline)
      co_return found.error();
    finding.state = means_gone(found.error()) ? drift::gone : drift::unreachable;
    finding.detail = found.error().cause;
    co_return finding;
  }
  if (!finding.sha256) {
    const Result<Entry> first = co_await services.mirror.stock().ensure(target);
    if (!first) co_return as_rejection(first.error());
    finding.sha256 = first->version.sha256;
  }
  finding.upstream_sha256 = found->sha256;
  finding.state = finding.sha256 == found->sha256 ? drift::unchanged : drift::changed;
  if (finding.state == drift::changed) finding.detail = "upstream now has " + found->sha256.hex();
  co_return finding;
}

Result<Response> record(const Call& call, drift::Finding& finding) {
  std::optional<bool> acknowledge;
  if (!query_values(call.query, "acknowledge").empty()) {
    const Result<bool> given = call.flag("acknowledge");
    if (!given) return given.error();
    acknowledge = *given;
  }
  finding.checked_at = wall_time();
  const Result<drift::Finding> recorded =
      call.services.store.catalog().write(Durability::full, drift::record, finding, acknowledge);
  if (!recorded) return recorded.error();
  return json_response(json_of(*recorded));
}

Task<Result<Response>> check_drift(const Call& call) {
  const Result<Subject> subject = co_await read_subject(call);
  const Result<bool> in_full = subject ? call.flag("full") : subject.error();
  if (!in_full) co_return in_full.error();
  Result<drift::Finding> finding = co_await compare(call.services, subject->mapping, *in_full);
  if (!finding) co_return finding.error();
  co_return co_await call.services.disk.run(record, call, *finding);
}

Result<Response> list_drift(const Call& call) {
  return list_rows(call, drift::list,
                   [](const drift::Finding& finding) { return json_of(finding); });
}

Result<Sha256> version_before(const Services& services, const std::string& key,
                              const std::optional<Sha256>& held) {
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
                      const std::optional<Sha256>& before) {
  const std::string key = services.secrets.conceal(next.url.str());
  if (subject.is_by_id && services.map.current()->file->mappings.find(next.url.str()) == nullptr) {
    MM_TRY(services.map.put(next));
  }
  MM_TRY(services.store.catalog().write(Durability::relaxed, drift::forget, key));
  return services.store.note_event(
      "accepted", key,
      fmt::format("{} in place of {}", next.sha256->hex(), before ? before->hex() : "nothing"));
}

Task<Result<Response>> accept(const Call& call) {
  const Services& services = call.services;
  const Result<Subject> subject = co_await read_subject(call);
  if (!subject) co_return subject.error();
  const Mapping& mapping = subject->mapping;
  if (subject->is_by_id && mapping.sha256 &&
      services.map.current()->file->mappings.find(mapping.url.str()) != nullptr) {
    co_return Error{Errc::conflict, "the map file pins this URL, and the server never writes it",
                    "run: modelmirror accept URL --map FILE"};
  }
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
  if (mapping.size) next->size = stored->version.size;
  if (*before != *hash) {
    const Result<void> done =
        co_await services.disk.run(conclude, services, *subject, *next, *before);
    if (!done) co_return done.error();
  }
  Json answer = {{"url", target.key},
                 {"sha256", hash->hex()},
                 {"size", stored->version.size},
                 {"previous_sha256", hash_json(*before)}};
  if (!subject->is_by_id) answer["mapping"] = mm::json_of(*next);
  co_return json_response(answer);
}

}  // namespace

Routes drift_routes() {
  return {{"GET", "/drift", on_worker<list_drift>},
          {"POST", "/drift", check_drift},
          {"POST", "/acceptances", accept}};
}

}  // namespace mm::api
