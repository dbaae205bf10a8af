// Comparing mappings with their own URLs.

#include "server/store/drift.h"

#include "common/query.h"
#include "server/policy/credentials.h"
#include "server/policy/upstream_errors.h"
#include "server/protocols/adapters.h"
#include "server/protocols/s3/s3.h"
#include "server/routes/api/sample.h"
#include "server/routes/api/snapshot_changes.h"
#include "server/routes/api/subject.h"
#include "server/routes/driver/snapshots.h"
#include "server/routes/replies/replay.h"
#include "server/upstream/reply_drift.h"
#include "server/upstream/source.h"

namespace mm::api {
namespace {

// A snapshot goes by the name of its revision.
std::string name_of_key(const std::string& key) {
  const std::optional<Resource> resource = resource_of_key(key);
  return resource && resource->description().url().str() == key ? resource->name() : key;
}

Json json_of(const drift::Finding& finding) {
  return {{"id", id_of(finding.key)},
          {"url", name_of_key(finding.key)},
          {"state", finding.state},
          {"sha256", hash_json(finding.sha256)},
          {"upstream_sha256", hash_json(finding.upstream_sha256)},
          {"detail", finding.detail},
          {"acknowledged", finding.acknowledged},
          {"has_live_source", finding.has_live_source.value_or(false)},
          {"checked_at", iso_date(finding.checked_at)}};
}

Result<drift::Finding> dead_link(drift::Finding finding, const Error& error) {
  if (is_our_failure(error) || error.code == Errc::offline) return error;
  finding.state = means_gone(error) ? drift::gone : drift::unreachable;
  finding.detail = error.cause;
  const Result<Url> url = Url::parse(finding.key);
  if (error.upstream_status == 403 && url && s3::adapter().serves(*url)) {
    finding.state = drift::unreachable;
    finding.detail = "the object is private or gone, and the mirror cannot sign to find out which";
  }
  return finding;
}

Task<Result<drift::Finding>> compare_snapshot(const Services& services, const Mapping& snapshot,
                                              Json& details) {
  drift::Finding finding{.key = snapshot.url.str()};
  const Result<Mapping> current = co_await driver::with_current_commit(services, snapshot);
  if (!current) co_return dead_link(finding, current.error());
  const std::string& commit = current->snapshot->commit;
  finding.state = commit == snapshot.snapshot->commit ? drift::unchanged : drift::changed;
  if (finding.state == drift::unchanged) co_return finding;
  finding.detail = "it is now at the commit " + commit;
  details["upstream_commit"] = commit;
  const Json changes = co_await changed_files(services, snapshot, *current);
  details["changed_files"] = changes;
  co_return finding;
}

Task<Result<drift::Finding>> compare_mapped_reply(const Services& services,
                                                  const Mapping& mapping) {
  drift::Finding finding{.key = mapping.url.str(), .sha256 = mapping.sha256};
  const Result<RecordedReply> reply = co_await with_body(services, *mapping.reply);
  if (!reply) co_return as_rejection(reply.error());
  const Result<ReplyDrift> found = co_await compare_reply(services.upstream_config, *reply);
  if (!found) co_return dead_link(finding, found.error());
  finding.state = found->has_changed ? drift::changed : drift::unchanged;
  finding.upstream_sha256 = found->sha256;
  finding.detail = found->detail;
  co_return finding;
}

Task<Result<void>> ask_for_first_byte(const Services& services, const Url& url) {
  const Source source{.url = url, .credentials = own_credentials(url, services.settings.upstream)};
  const Headers first_byte{{"Range", "bytes=0-0"}};
  Fetch fetch(services.upstream_config);
  const Result<UpstreamResponse> answer = co_await fetch.open(source, Method::get, first_byte);
  if (!answer) co_return answer.error();
  if (answer->head.status / 100 != 2 && answer->head.status != 416) co_return failure_of(*answer);
  co_return Result<void>();
}

// The mapping's own URL may be dead while a source has the file, or the other way round.
Task<Result<drift::Finding>> with_sources_checked(const Services& services, const Mapping& mapping,
                                                  drift::Finding finding) {
  const bool is_own_source = std::ranges::count(mapping.sources_or_url(), mapping.url) != 0;
  if (mapping.snapshot || finding.state == drift::changed || (is_own_source && !finding.is_dead()))
    co_return finding;
  finding.has_live_source = false;
  Result<void> answered;
  for (const Url& source : mapping.sources) {
    if (source == mapping.url) continue;
    answered = co_await ask_for_first_byte(services, source);
    finding.has_live_source = answered.has_value();
    if (answered) break;
  }
  if (answered || finding.is_dead()) co_return finding;
  Error error = answered.error();
  error.cause = "the URL is unchanged, but none of the mapping's sources answers: " + error.cause;
  co_return dead_link(finding, error);
}

// A file that is named by its digest cannot change, so its first byte shows that it is there.
Task<Result<drift::Finding>> check_presence(const Services& services, const Mapping& mapping) {
  const drift::Finding finding{.key = mapping.url.str(),
                               .state = std::string(drift::unchanged),
                               .sha256 = mapping.sha256,
                               .upstream_sha256 = mapping.sha256};
  const Result<void> answered = co_await ask_for_first_byte(services, mapping.url);
  co_return answered ? finding : dead_link(finding, answered.error());
}

// `details` receives what goes into the response but is not stored.
Task<Result<drift::Finding>> compare(const Services& services, const Mapping& mapping, bool in_full,
                                     Json& details) {
  if (mapping.snapshot) co_return co_await compare_snapshot(services, mapping, details);
  const Protocol& protocol = protocol_for(mapping.url);
  // A pack is named by its commits, and the repository's refs show when those move.
  if (protocol.locking_of(mapping.url) == Locking::by_name)
    co_return drift::Finding{.key = mapping.url.str(), .state = std::string(drift::unchanged)};
  if (services.settings.offline) co_return offline_error();
  if (mapping.reply) co_return co_await compare_mapped_reply(services, mapping);
  if (protocol.digest_in(mapping.url) && !in_full)
    co_return co_await check_presence(services, mapping);
  const Result<std::optional<Sha256>> held = co_await held_hash(services, mapping);
  if (!held) co_return held.error();
  const Target target = target_of(mapping, services.secrets);
  drift::Finding finding{.key = target.key, .sha256 = *held};
  Sampling sampling{.url = mapping.url,
                    .trusts_validators = !in_full,
                    .retries = false,
                    .accept = mapping.accept};
  Result<Version> found = co_await take_sample(services, sampling);
  if (!found && found.error().code == Errc::wrong_content && finding.sha256) {
    sampling.sha256 = finding.sha256;  // The pinned file may itself be a web page.
    const Result<Version> pinned = co_await take_sample(services, sampling);
    if (pinned) found = pinned;
  }
  if (!found) co_return dead_link(finding, found.error());
  if (!finding.sha256) {
    const Result<Entry> first = co_await services.mirror.cache().ensure(target);
    if (!first) co_return as_rejection(first.error());
    finding.sha256 = first->version.sha256;
  }
  finding.upstream_sha256 = found->sha256;
  finding.state = finding.sha256 == found->sha256 ? drift::unchanged : drift::changed;
  if (finding.state == drift::changed) finding.detail = "upstream now has " + found->sha256.hex();
  co_return finding;
}

Result<Response> record(const Call& call, drift::Finding& finding, Json& details) {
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
  details.update(json_of(*recorded));
  return json_response(details);
}

Task<Result<Response>> check_drift(const Call& call) {
  const Result<Subject> subject = co_await read_subject(call);
  const Result<bool> in_full = subject ? call.flag("full") : subject.error();
  const Result<bool> checks_sources = in_full ? call.flag("sources") : in_full.error();
  if (!checks_sources) co_return checks_sources.error();
  Json details = Json::object();
  Result<drift::Finding> finding =
      co_await compare(call.services, subject->mapping, *in_full, details);
  if (finding && *checks_sources)
    finding = co_await with_sources_checked(call.services, subject->mapping, *finding);
  if (!finding) co_return finding.error();
  co_return co_await call.services.disk.run(record, call, *finding, details);
}

Result<Response> list_drift(const Call& call) {
  return list_rows(call, drift::list,
                   [](const drift::Finding& finding) { return json_of(finding); });
}

}  // namespace

Routes drift_routes() {
  return {{"GET", "/drift", on_worker<list_drift>}, {"POST", "/drift", check_drift}};
}

}  // namespace mm::api
