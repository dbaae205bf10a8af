#include "server/routes/entry_points.h"

#include "common/encoding.h"
#include "server/http/messages.h"
#include "server/protocols/adapters.h"
#include "server/protocols/s3/s3.h"
#include "server/routes/driver/driver.h"
#include "server/routes/git/git.h"
#include "server/routes/git/lfs.h"
#include "server/routes/objects/objects.h"
#include "server/routes/registry/registry.h"
#include "server/routes/replies/record.h"
#include "server/routes/replies/replay.h"
#include "server/routes/request_target.h"
#include "server/routes/routed_request.h"
#include "server/store/blob_refs.h"
#include "server/store/detached.h"

namespace mm {
namespace {

using Disposition = Routing::Disposition;

Mode mode_of(const Settings& settings) { return {settings.strict, settings.offline}; }

Error refusal_of(const Services& services, const RequestContext& context, const Routing& routing,
                 const Url& url) {
  const std::optional<Resource> path = resource_of(url);
  Error error = refusal(routing, mode_of(services.settings), context.request.method,
                        path ? path->name() : context.url);
  return path ? path->protocol->explain(std::move(error)) : error;
}

// Not every client finds these addresses in no_proxy.
bool is_jobs_own_server(const Settings& settings, const Url& url) {
  return settings.upstream.is_for_local_job &&
         (url.host() == "::1" || url.host() == "::" || url.host() == "0.0.0.0");
}

bool is_intercepted(const EffectiveMap& map, const Settings& settings, const Url& authority) {
  // An offline job must be told which URL it lacks, and a refused tunnel shows only the host.
  const Mode mode{settings.strict || (settings.offline && settings.role == Role::job),
                  settings.offline};
  const auto is_known_by_alias = [&](const OriginAlias& alias) {
    const Url real = Url::parse(alias.real).value();
    return authority.host() == real.host() && authority.port() == real.port() &&
           intercepts(map, mode, Url::parse(alias.known).value());
  };
  return intercepts(map, mode, authority) ||
         std::ranges::any_of(settings.upstream.origin_aliases, is_known_by_alias);
}

// The URLs that have had these bytes, or that pin them. Blocks.
Result<std::vector<Url>> urls_with(Store& store, const EffectiveMap& map, const Sha256& sha256) {
  const auto found = store.catalog().read(blob_refs::provenance, sha256);
  if (!found) return found.error();
  std::vector<Url> urls;
  for (const blob_refs::Provenance& place : *found) {
    const std::size_t start = place.key.starts_with(detached_prefix) ? detached_prefix.size() : 0;
    if (const Result<Url> url = Url::parse(place.key.substr(start))) urls.push_back(*url);
  }
  if (const Mapping* mapping = map.find_by_pin(sha256)) urls.push_back(mapping->url);
  return urls;
}

Task<Result<void>> check_not_denied(const Services& services, const EffectiveMap& map,
                                    const Sha256& sha256) {
  const Result<std::vector<Url>> urls =
      co_await services.disk.run(urls_with, services.store, map, sha256);
  if (!urls) co_return urls.error();
  const Rule* rule = denial_of_bytes(map, *urls, services.settings.upstream);
  if (rule != nullptr) co_return denial_by(*rule);
  if (!urls->empty()) services.map.note_allowed(map, sha256);
  co_return Result<void>();
}

Task<Result<void>> serve_mapping(const Services& services, RequestContext& context,
                                 const EffectiveMap& map, const Mapping& mapping) {
  const Target target = target_of(mapping, services.secrets);
  context.url = target.key;
  const Ban* ban = map.bans->find(mapping);
  if (ban == nullptr) ban = map.bans->find(target.key, target.pin);
  if (ban != nullptr) co_return ban->denial();
  if (denies_anything(*map.file)) {
    const Rule* rule = denial_of_bytes(map, {mapping.url}, services.settings.upstream);
    if (rule != nullptr) co_return denial_by(*rule);
  }
  co_return co_await services.mirror.serve(context, target);
}

// A private file is served through its URL, so that upstream still controls access.
Task<Result<bool>> serve_granted(const Services& services, RequestContext& context,
                                 const EffectiveMap& map, const Sha256& sha256) {
  const std::optional<Mirror::Grant> grant = co_await services.mirror.grant_of(context, sha256);
  if (!grant) co_return false;
  const Routing routing =
      route(map, mode_of(services.settings), EntryPoint::mirror_url, true, grant->url);
  if (routing.disposition != Disposition::mirror) co_return false;
  Target target = target_of(grant->url, routing, services.secrets);
  if (target.is_frozen()) {
    // No pin is set here, since it would replace the mapping's expected hash.

    const Result<CacheLookup::LookupResult> held =
        co_await services.mirror.cache().look_up(target, grant->auth_scope);
    if (!held || !held->open_entry || held->open_entry->entry.version.sha256 != sha256)
      co_return false;
  } else {
    target.pin = sha256;
  }
  const Result<void> served = co_await services.mirror.serve(context, target);
  if (!served) co_return served.error();
  co_return true;
}

// Serves a request of a protocol that needs more than its URL's file. See declined().
struct ProtocolRoute {
  Task<Result<void>> (*serve)(RoutedRequest& routed) = nullptr;
  const Protocol* protocol = nullptr;
};

ProtocolRoute protocol_route_for(const RoutedRequest& routed) {
  if (objects::is_object_request(routed)) return {objects::serve, &s3::adapter()};
  const Protocol* protocol = &protocol_for(routed.url);
  if (registry::is_registry_request(routed)) return {registry::serve, protocol};
  if (git::is_git_request(routed)) return {git::serve, protocol};
  if (lfs::is_lfs_request(routed)) return {lfs::serve, protocol};
  return {};
}

// A file whose hash is not known yet is refused once it has been fetched.
Result<void> check_bans(const RoutedRequest& routed) {
  if (routed.map.bans->empty()) return {};
  const Mapping* mapping = routed.routing.mapping;
  const Ban* ban = mapping != nullptr ? routed.map.bans->find(*mapping) : nullptr;
  if (ban == nullptr)
    ban = routed.map.bans->find(routed.context.url, protocol_for(routed.url).digest_in(routed.url));
  if (ban == nullptr) return {};
  routed.context.protocol = protocol_route_for(routed).protocol;
  const RepositoryProtocol* protocol = repository_protocol_for(routed.url);
  return protocol != nullptr ? protocol->explain(ban->denial()) : ban->denial();
}

}  // namespace

Task<Result<void>> serve_url(const Services& services, RequestContext& context, Url url,
                             EntryPoint entry_point) {
  const Request& request = context.request;
  const Mode mode = mode_of(services.settings);
  const std::shared_ptr<const EffectiveMap> map = services.map.for_clients();
  if (!url.query().empty()) url = protocol_for(url).without_ticket(url);
  Routing routing = route_by_either_name(*map, mode, entry_point, request.only_reads(), url,
                                         services.settings.upstream);
  context.url = services.secrets.redact(url.str());
  RoutedRequest routed{services, context, *map, routing, url, entry_point};
  if (const Result<void> allowed = check_bans(routed); !allowed) co_return allowed;
  if (map->has_replies()) {
    const Result<bool> replayed = co_await replay(routed);
    if (!replayed) co_return replayed.error();
    if (*replayed) co_return Result<void>();
  }
  if (routing.mapping == nullptr && is_jobs_own_server(services.settings, url)) {
    context.is_listed = false;
    co_return co_await routed.pass();
  }
  if (const ProtocolRoute special = protocol_route_for(routed); special.serve != nullptr) {
    context.protocol = special.protocol;
    Result<void> served = co_await special.serve(routed);
    if (served || served.error().code != Errc::needs_client) {
      if (services.recorder != nullptr) served = co_await record_outcome(routed, served);
      co_return served;
    }
    routing = route_as_passed(*map, mode, request.only_reads(), url);
    context.url = services.secrets.redact(url.str());
    context.is_listed = true;
  }
  if (routing.is_unmapped())
    services.unmapped.note(context.url, routing.disposition == Disposition::refuse);

  if (routing.disposition == Disposition::refuse)
    co_return refusal_of(services, context, routing, url);
  if (services.recorder != nullptr) co_return co_await serve_and_record(routed);
  if (routing.resource) co_return co_await driver::serve(services, context, *map, routing);
  if (routing.disposition == Disposition::mirror) {
    Result<void> served = co_await routed.serve_file(routed.target());
    if (served || served.error().code != Errc::needs_client) co_return served;
  }
  co_return co_await routed.pass();
}

Task<Result<void>> serve_path(const Services& services, RequestContext& context,
                              std::string_view escaped) {
  if (!context.request.only_reads()) co_return wrong_method("GET, HEAD");
  const std::shared_ptr<const EffectiveMap> map = services.map.for_clients();
  const Mapping* mapping = map->find_by_path(percent_decode(escaped));
  if (mapping != nullptr) co_return co_await serve_mapping(services, context, *map, *mapping);
  co_return Error{Errc::not_found, "no mapping has this path",
                  R"(give a mapping this "path", or ask for the file by its URL)"};
}

Task<Result<void>> serve_hash(const Services& services, RequestContext& context,
                              std::string_view hex) {
  if (!context.request.only_reads()) co_return wrong_method("GET, HEAD");
  const std::optional<Sha256> sha256 = Sha256::from_hex(hex);
  if (!sha256) co_return Error{Errc::invalid, "this is not a SHA-256", "give its 64 hex digits"};

  const std::shared_ptr<const EffectiveMap> map = services.map.for_clients();
  if (const Ban* ban = map->bans->find("", sha256)) co_return ban->denial();
  if (denies_anything(*map->file) && !services.map.is_known_allowed(*sha256)) {
    const Result<void> allowed = co_await check_not_denied(services, *map, *sha256);
    if (!allowed) co_return allowed;
  }
  Result<bool> served = co_await services.mirror.serve_public_blob(context, *sha256);
  if (served && !*served) served = co_await serve_granted(services, context, *map, *sha256);
  if (!served) co_return served.error();
  if (*served) co_return Result<void>();

  // The hash is no proof that the client knows a secret in the URL.
  const Mapping* mapping = map->find_by_pin(*sha256);
  if (mapping != nullptr && !has_credential_query(mapping->url.str())) {
    co_return co_await serve_mapping(services, context, *map, *mapping);
  }
  if (services.fleet != nullptr) {
    const Url nowhere = own_url(context.request);
    const Target blob{.url = nowhere,
                      .key = detached_key(blob_key(*sha256)),
                      .pin = sha256,
                      .has_sources = false};
    Result<void> restored = co_await services.mirror.serve(context, blob);
    if (restored ||
        (restored.error().upstream_status != 404 && restored.error().code != Errc::offline))
      co_return restored;
  }
  co_return Error{Errc::not_found, "no file that is stored or pinned has this hash",
                  "ask for it by its URL, or add a mapping with this sha256"};
}

Task<Result<void>> serve_connect(const Services& services, RequestContext& context,
                                 const Url& authority) {
  const Settings& settings = services.settings;
  const std::shared_ptr<const EffectiveMap> map = services.map.for_clients();
  context.url = context.request.target;
  if (is_own_address(authority, context.request.peer.local, settings.aliases) ||
      is_intercepted(*map, settings, authority)) {
    context.outcome = Outcome::intercepted;
    Interception interception{.authority = context.request.target, .job = context.job};
    co_await context.client.intercept(std::move(interception));
    co_return Result<void>();
  }

  if (!map->file->passes_all_of(authority.host(), authority.port())) {
    services.unmapped.note(context.url, settings.offline);
  }
  if (settings.offline) co_return offline_error();
  Result<Fd> upstream = co_await dial(services.upstream_config, authority);
  if (!upstream) co_return upstream.error();
  context.outcome = Outcome::tunnelled;
  co_await context.client.tunnel(std::move(*upstream));
  co_return Result<void>();
}

}  // namespace mm
