#include "server/routes/api/sample.h"

#include "server/mirror/cache/cache_lookup.h"
#include "server/mirror/serve/reply.h"
#include "server/policy/content_sniff.h"
#include "server/policy/credentials.h"
#include "server/store/detached.h"
#include "server/store/versions.h"
#include "server/upstream/source.h"

namespace mm::api {
namespace {

Result<std::optional<Version>> version_of(Store& store, const EntryKey& key) {
  const Result<KeyRecord> known = store.catalog().read(versions::record_of_key, key);
  if (!known) return known.error();
  std::error_code absent;
  if (!known->entry || !fs::exists(store.blobs().path_of(known->entry->version.sha256), absent)) {
    return std::nullopt;
  }
  return std::optional(known->entry->version);
}

Result<FillSpec> spec_of(const Services& services, const Sampling& sampling,
                         const Headers& credentials) {
  const std::string auth_scope = services.secrets.auth_scope_of(credentials);
  const std::string name = services.secrets.redact(sampling.url.str());
  const Target target{.url = sampling.url, .key = detached_key(name), .pin = sampling.sha256};
  Result<FillSpec> spec = spec_for(target, {}, services.secrets, auth_scope, credentials);
  if (!spec) return spec;
  spec->sources = {{.url = sampling.url, .name = name, .credentials = credentials}};
  if (!sampling.accept.empty()) spec->sources.front().forwarded.add("Accept", sampling.accept);
  spec->has_fallback = !sampling.retries;
  if (!sampling.trusts_validators) return spec;
  // If a version from this URL is stored, upstream need only revalidate it.
  for (const std::string& key : {target.key, name}) {
    const Result<std::optional<Version>> version = version_of(services.store, {key, auth_scope});
    if (!version) return version.error();
    const std::optional<Version>& before = *version;
    if (!before || before->description.source != name || before->description.status != 200 ||
        sampling.sha256.value_or(before->sha256) != before->sha256) {
      continue;
    }
    spec->previous = before;
    spec->goal = goal::Revalidate();
    break;
  }
  return spec;
}

// A sample must come from upstream itself, so the parent is asked only whether it objects.
Task<Result<void>> check_with_parent(const Services& services, FillSpec spec) {
  const std::optional<Parent>& parent = services.settings.upstream.parent;
  if (parent) ask_parent_first(spec, *parent);
  const Headers no_fields;
  for (const Source& source : spec.sources) {
    if (source.kind != Source::Kind::parent || source.mirrored != spec.url) continue;
    Fetch fetch(services.upstream_config);
    const Result<UpstreamResponse> answer = co_await fetch.open(source, Method::head, no_fields);
    if (!answer || answer->head.status != 403) continue;
    if (std::optional<Error> denial = denial_in(spec, source, failure_of(*answer)))
      co_return *denial;
  }
  co_return Result<void>();
}

Task<Result<Version>> take_with(const Services& services, const Sampling& sampling,
                                const Headers& credentials) {
  const Result<FillSpec> spec =
      co_await services.disk.run(spec_of, services, sampling, credentials);
  if (!spec) co_return spec.error();
  const Result<void> allowed = co_await check_with_parent(services, *spec);
  if (!allowed) co_return allowed.error();
  const Result<FillRegistry::Joined> joined =
      services.fills.join_or_start(*spec, [] { return true; });
  if (!joined) co_return joined.error();
  const Fill::State state = co_await joined->fill->wait();
  if (state.outcome && state.outcome->has_error()) co_return state.outcome->error();
  if (state.is_page) co_return wrong_content_error(BodyKind::page, spec->sources.front().name);
  const Result<std::optional<Version>> version =
      co_await services.disk.run(version_of, services.store, spec->entry);
  if (!version) co_return version.error();
  if (!*version) co_return evicted_at_once();
  if ((*version)->description.status != 200) co_return absence_of(**version);
  co_return **version;
}

}  // namespace

Task<Result<Version>> take_sample(const Services& services, const Sampling& sampling) {
  if (services.settings.offline) co_return offline_error();
  const Headers anonymous;
  const Headers own = own_credentials(sampling.url, services.settings.upstream);
  Result<Version> version = co_await take_with(services, sampling, anonymous);
  if (version || own.empty() || !may_need_credentials(version.error())) co_return version;
  co_return co_await take_with(services, sampling, own);
}

// S3 says 403 of a key that it lacks, and other hosts put a page in a file's place.
bool means_gone(const Error& error) {
  const int status = error.upstream_status;
  return status == 403 || status == 404 || status == 410 || error.code == Errc::wrong_content;
}

}  // namespace mm::api
