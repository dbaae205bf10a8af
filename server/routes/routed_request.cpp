#include "server/routes/routed_request.h"

#include "server/policy/checksum_files.h"
#include "server/policy/credentials.h"
#include "server/policy/retries.h"
#include "server/policy/writes.h"
#include "server/protocols/adapters.h"
#include "server/routes/driver/document.h"
#include "server/routes/request_target.h"
#include "server/store/blob_refs.h"
#include "server/store/expiry.h"
#include "server/store/versions.h"

namespace mm {
namespace {

bool is_without_upstream(Errc code) {
  return code == Errc::offline || code == Errc::dns || is_transient(code);
}

// Blocks.
Result<void> expire_written(Store& store, const std::string& key, const WriteEffect& effect) {
  if (!key.empty()) MM_TRY(expire(store, {key, key}, Entry::overwritten));
  if (effect.prefix.empty()) return {};
  // These may still stand in while upstream is down.
  MM_TRY(expire(store, {effect.prefix, effect.prefix + '\x7f'}, Entry::overwritten + 1ms));
  if (!effect.deleted) return {};
  const auto places = store.catalog().read(blob_refs::provenance, *effect.deleted);
  if (!places) return places.error();
  for (const blob_refs::Provenance& place : *places) {
    if (place.key.starts_with(effect.prefix))
      MM_TRY(expire(store, {place.key, place.key}, Entry::overwritten));
  }
  return {};
}

Task<> note_write(const RoutedRequest& routed) {
  const Services& services = routed.services;
  co_await services.fills.settled(now() + 5s);
  const WriteEffect effect = effect_of_write(routed.context.request.method, routed.url);
  const bool is_mapped = routed.map.find(effect.overwritten.str()) != nullptr;
  const std::string key =
      is_mapped ? "" : target_of(effect.overwritten, routed.routing, services.secrets).key;
  co_await services.disk.run(expire_written, services.store, key, effect);
  const RepositoryProtocol* protocol = repository_protocol_for(routed.url);
  const std::optional<Resource> moved =
      protocol != nullptr ? protocol->moved_by(routed.url) : std::nullopt;
  if (!moved) co_return;
  const KeyRange description{moved->url().str(), moved->url().str()};
  co_await services.disk.run(expire, services.store, description, Entry::overwritten);
  services.revisions.release(routed.context.job, moved->name(), now());
}

Task<Result<void>> pass_adapted(const RoutedRequest& routed, const RepositoryProtocol& protocol,
                                const Forwarding& forwarding) {
  routed.context.outcome = Outcome::passed;
  Result<driver::StoredDocument> document =
      co_await driver::call_for_document(routed.services, routed.context, routed.url, forwarding);
  if (!document) co_return document.error();
  document->body = protocol.adapted(std::move(document->body));
  co_await driver::send_document(routed.context.client, *document);
  co_return Result<void>();
}

// A checksum file and the files that it describes are revalidated together.
Task<> align_with_files(const Services& services, Target& checksum, const KeyRange& files) {
  const Time fresh_since = wall_time() - checksum.ttl;
  const Result<bool> is_in_step =
      co_await services.disk.run(are_in_step, services.store, checksum.key, files, fresh_since);
  const Result<CacheLookup::LookupResult> held =
      co_await services.mirror.cache().look_up_local(checksum, checksum.entry().auth_scope);
  const bool is_fresh_too =
      held && held->has_copy() && held->known.entry->checked_at >= fresh_since;
  if (is_in_step && *is_in_step && is_fresh_too) co_return;
  checksum.ttl = 0s;
  co_await services.disk.run(expire, services.store, files, fresh_since);
}

Task<Result<void>> serve_checksum_file(const RoutedRequest& routed, Target target, KeyRange files) {
  co_await routed.services.fills.settled(now() + 5s);
  co_await align_with_files(routed.services, target, files);
  co_return co_await routed.services.mirror.serve(routed.context, target);
}

}  // namespace

Forwarding RoutedRequest::forwarding() const {
  const bool is_by_proxy = entry_point == EntryPoint::proxy;
  return {entry_point,
          is_by_proxy ? "" : prefix_before(url, context.request, services.settings.aliases), body};
}

Task<Result<void>> RoutedRequest::pass() const {
  const Request& request = context.request;
  Forwarding how = forwarding();
  if (!request.only_reads()) how.on_success = [this] { return note_write(*this); };
  const RepositoryProtocol* protocol = repository_protocol_for(url);
  if (protocol != nullptr && !how.prefix.empty() && protocol->needs_adapting(url, request.headers))
    co_return co_await pass_adapted(*this, *protocol, how);
  co_return co_await pass_through(context, url, how, services.upstream_config);
}

Target RoutedRequest::target() const {
  Target made = target_of(url, routing, services.secrets);
  made.may_pass = !made.is_frozen() && (routing.rule == nullptr || routing.rule->sources.empty());
  // Upstream must not be able to get a file past a policy by having it passed.
  made.may_pass = made.may_pass && !services.mirror.policy().covers(url);
  return made;
}

Task<Result<void>> RoutedRequest::serve_file(Target target) const {
  const bool may_change = target.ttl != forever && !services.settings.offline;
  if (const auto files = may_change ? keys_described_by(target.key) : std::nullopt) {
    KeyRange range{files->first, files->second};
    co_return co_await serve_checksum_file(*this, std::move(target), std::move(range));
  }
  co_return co_await services.mirror.serve(context, target);
}

Task<Result<void>> RoutedRequest::serve_link(const Url& signed_link) const {
  Mapping mapping =
      routing.mapping != nullptr ? *routing.mapping : Mapping{.url = url, .is_scoped = true};
  mapping.sources = {signed_link};
  const Target from_link = target_of(mapping, services.secrets);
  co_return co_await services.mirror.serve(context, from_link);
}

Task<Result<void>> RoutedRequest::serve_as(const Request& request, const Target& target) const {
  RequestContext inner{request, context.client, context.job, target.key};
  inner.needs_length = context.needs_length;
  const Result<void> served = co_await services.mirror.serve(inner, target);
  context.outcome = inner.outcome;
  context.sha256 = inner.sha256;
  context.file_size = inner.file_size;
  co_return served;
}

Result<Target> RoutedRequest::target_at(const Url& other) const {
  if (const Rule* ban = ban_on(*map.file, other)) return denial_by(*ban);
  return target_of(other, {.mapping = map.find(other.str())}, services.secrets);
}

void RoutedRequest::keep_current(Target& target) const {
  if (target.ttl == forever) return;
  const std::optional<Duration> given = routing.rule != nullptr ? routing.rule->ttl : std::nullopt;
  // A recording confirms a name once, so that the job gets one version of it.
  target.ttl = services.settings.is_recording ? 24h : given.value_or(0s);
  target.timeout = services.settings.upstream.stall_timeout;
}

Task<std::shared_ptr<const OpenEntry>> RoutedRequest::stored_copy(const Target& target) const {
  const Request& request = context.request;
  std::vector<Headers> offers = offers_for(request.headers, request.peer.remote.address, target.url,
                                           services.settings.upstream);
  offers.emplace(offers.begin());
  for (const Headers& offer : offers) {
    const std::string auth_scope = services.secrets.auth_scope_of(offer);
    const Result<CacheLookup::LookupResult> held =
        co_await services.mirror.cache().look_up_local(target, auth_scope);
    if (held && held->open_entry) co_return held->open_entry;
  }
  co_return nullptr;
}

Task<Error> RoutedRequest::with_challenge(Error error, std::string key) const {
  if (!is_without_upstream(error.code) || context.request.headers.has("Authorization"))
    co_return error;
  const auto find = [&] { return services.store.catalog().read(versions::likeliest, key); };
  const Result<std::optional<Version>> copy = co_await services.disk.run(std::ref(find));
  if (!copy || !*copy || (*copy)->visibility != Visibility::accepted) co_return error;
  co_return Error{.code = Errc::unauthorized,
                  .cause = "the stored copy is private",
                  .remedy = "send the login that fetched it",
                  .headers = {{"WWW-Authenticate", R"(Basic realm="modelmirror")"}}};
}

}  // namespace mm
