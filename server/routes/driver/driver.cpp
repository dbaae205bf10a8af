#include "server/routes/driver/driver.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "common/encoding.h"
#include "config/origin_alias.h"
#include "config/snapshot.h"
#include "server/routes/driver/branch.h"
#include "server/routes/driver/document.h"
#include "server/routes/driver/listings.h"
#include "server/routes/driver/transfer.h"
#include "server/routes/request_target.h"

namespace mm::driver {
namespace {

// A client with no label resolves its branch before each file, so it must hardly notice an upstream
// that hangs.
constexpr Duration timeout_for_branch = 1s;
constexpr std::size_t max_call_size = 1 * mib;

struct DriverRequest {
  const Services& services;
  const EffectiveMap& map;
  const Routing& routing;
  const Resource& resource;
};

// What this client puts before the protocol's paths.
std::string endpoint_of(const DriverRequest& routed, const Request& request) {
  const Settings& settings = routed.services.settings;
  const RepositoryProtocol::Names& names = routed.resource.protocol->names();
  const RequestTarget address = request_target_of(request, settings.aliases).value();
  if (!address.url) {
    return fmt::format("{}{}{}/{}", own_url(request).origin(), address.token.empty() ? "" : "/t/",
                       address.token, names.mount);
  }
  const OriginAlias* alias = alias_of(names.origin, settings.upstream);
  return alias == nullptr || address.url->origin() == names.origin ? std::string(names.origin)
                                                                   : alias->real;
}

Target target_for(const DriverRequest& routed, const Url& url) {
  const Mapping* mapping = routed.map.find(url.str());
  const Routing routing{.mapping = mapping != nullptr && !mapping->snapshot ? mapping : nullptr};
  Target target = target_of(url, routing, routed.services.secrets);
  if (target.ttl == forever) return target;
  const Rule* rule = routed.routing.rule;
  target.ttl = rule != nullptr && rule->ttl ? *rule->ttl : routed.services.settings.branch_ttl;
  target.timeout = timeout_for_branch;
  return target;
}

// The commit to serve. Empty if the revision is to be left as the client gave it.
Task<Result<std::string>> commit_for(const DriverRequest& routed, const RequestContext& context) {
  const Resource& resource = routed.resource;
  Revisions& revisions = routed.services.revisions;
  const Mapping* snapshot = routed.routing.snapshot;
  if (resource.is_at_commit()) co_return resource.revision;
  if (snapshot != nullptr) {
    // The pin may move while the job runs.
    const std::string& pinned = snapshot->snapshot->commit;
    co_return revisions.holds(context.job)
        ? revisions.hold(context.job, resource.name(), pinned, now())
        : pinned;
  }
  // These requests need no commit, but a job that is held to a commit must get that commit's
  // response.
  const bool needs_none = resource.revision.empty() || resource.kind == Resource::Kind::call;
  if (needs_none && !revisions.holds(context.job)) co_return std::string();

  const Url url = resource.description().url();
  const Target target = target_for(routed, url);
  Result<std::string> commit = co_await resolve_branch(routed.services, context, resource, target);
  if (commit || !needs_none) co_return commit;
  const Errc code = commit.error().code;
  if (code == Errc::upstream_refused || code == Errc::offline) co_return std::string();
  co_return commit;
}

// The commit settles the bytes of such a file, but `sync` and bundles leave it out.
void note_if_not_included(const DriverRequest& routed, const Resource& resource,
                          const Target& target) {
  const Services& services = routed.services;
  const Mapping* snapshot = routed.routing.snapshot;
  if (services.job_log == nullptr || services.settings.is_recording || snapshot == nullptr ||
      target.mapping != nullptr || !is_outside_include(*snapshot, resource)) {
    return;
  }
  services.job_log->note(
      {.kind = Problem::Kind::not_included,
       .url = target.key,
       .cause = fmt::format(R"(it is outside the "include" of {}, so sync does not store it)",
                            name_of(*snapshot)),
       .remedy = "give it a line of its own",
       .command = "modelmirror add " + shell_word(target.key),
       .is_final = true});
}

// Whether to try the stored listing. It stands in for an upstream that cannot be asked, or on which
// a pinned snapshot must not depend.
Task<bool> wants_listing(const DriverRequest& routed, const Resource& resource,
                         const Target& target) {
  const bool is_offline = routed.services.settings.offline;
  if (!resource.is_at_commit() || target.mapping != nullptr) co_return false;
  if (!is_offline && routed.routing.snapshot == nullptr) co_return false;
  const std::string everyone;
  const Result<CacheLookup::LookupResult> held =
      co_await routed.services.mirror.cache().look_up_local(target, everyone);
  co_return held && !held->open_entry;
}

Task<Result<void>> send_rewritten(const DriverRequest& routed, RequestContext& context,
                                  const Resource& resource, StoredDocument& original) {
  const Services& services = routed.services;
  const Headers fields = original.fields;
  const std::string endpoint = endpoint_of(routed, context.request);
  const auto rewrite = [&] {
    return resource.protocol->rewrite(resource, std::move(static_cast<Document&>(original)),
                                      endpoint);
  };
  context.outcome = original.outcome;
  Result<Document> reply = co_await services.disk.run(std::ref(rewrite));
  if (!reply) co_return reply.error();
  for (const std::string_view name : {"Cache-Status", "Cache-Control"}) {
    if (fields.has(name)) reply->fields.set(name, fields.get(name));
  }
  co_await send_document(context.client, *reply);
  co_return Result<void>();
}

Task<Result<void>> send_file(const DriverRequest& routed, RequestContext& context,
                             const Resource& file, const Target& target) {
  const Result<void> served = co_await routed.services.mirror.serve(context, target);
  if (!served) co_return served;
  note_if_not_included(routed, file, target);

  co_return served;
}

// The listing is asked first, since it is stored and a call's response is not.
Task<Result<void>> send_call(const DriverRequest& routed, RequestContext& context,
                             const Resource& call) {
  const Services& services = routed.services;
  Forwarding forwarding{.entry_point = EntryPoint::mirror_url};
  if (call.is_at_commit() && !context.request.only_reads()) {
    const Result<std::string> body =
        co_await read_whole_body(context.request, context.client, max_call_size);
    if (!body) co_return body.error();
    const Result<bool> answered =
        co_await answer_from_listing(services, context, call, *body, Reach::upstream);
    if (!answered) co_return answered.error();
    if (*answered) co_return Result<void>();
    forwarding.body = *body;
  }
  if (services.settings.offline) co_return offline_error();
  const Url url = call.url();
  Result<StoredDocument> document = co_await call_for_document(services, context, url, forwarding);
  if (!document) co_return document.error();
  co_return co_await send_rewritten(routed, context, call, *document);
}

// `commit` is the default branch's for this job, or empty. Pins stand in for an upstream that
// fails.
Task<Result<void>> send_refs(const DriverRequest& routed, RequestContext& context,
                             const Target& target, const std::string& commit) {
  const Services& services = routed.services;
  const Resource& refs = routed.resource;
  std::map<std::string, std::string> commits = pinned_commits(routed.map, refs);
  const bool has_pins = !commits.empty();
  if (!commit.empty()) commits[refs.description().revision] = commit;
  Result<StoredDocument> document =
      co_await read_document(services, context.request, target, any_body());
  if (!document && has_pins) document = StoredDocument{{.status = 200, .body = "{}"}};
  if (!document) co_return document.error();
  Result<std::string> body = co_await services.disk.run(&RepositoryProtocol::with_commits,
                                                        *refs.protocol, document->body, commits);
  if (!body) co_return body.error();
  document->body = std::move(*body);
  co_return co_await send_rewritten(routed, context, refs, *document);
}

Task<Result<void>> answer(const DriverRequest& routed, RequestContext& context) {
  const Services& services = routed.services;
  const Result<std::string> commit = co_await commit_for(routed, context);
  if (!commit) co_return commit.error();
  const bool is_refs = routed.resource.kind == Resource::Kind::refs;
  const Resource resource =
      commit->empty() || is_refs ? routed.resource : routed.resource.at(*commit);
  const Url url = resource.url();
  if (const Rule* ban = ban_on(*routed.map.file, url)) co_return denial_by(*ban);
  const Mapping* snapshot = routed.routing.snapshot;
  if (!commit->empty()) {
    context.snapshot = {snapshot != nullptr ? name_of(*snapshot) : routed.resource.name(), *commit};
  }
  if (resource.kind == Resource::Kind::call)
    co_return co_await send_call(routed, context, resource);
  if (resource.kind == Resource::Kind::transfer) {
    const TransferRequest transfer{services,
                                   context,
                                   *routed.map.file,
                                   resource,
                                   endpoint_of(routed, context.request),
                                   [&](const Url& file) { return target_for(routed, file); }};
    co_return co_await serve_transfer(transfer);
  }
  const Target target = target_for(routed, url);
  context.url = target.key;
  if (is_refs) co_return co_await send_refs(routed, context, target, *commit);
  const bool tries_listing = co_await wants_listing(routed, resource, target);
  if (tries_listing) {
    const Result<bool> answered =
        co_await answer_from_listing(services, context, resource, "", Reach::store_only);
    if (!answered) co_return answered.error();
    if (*answered) co_return Result<void>();
  }
  if (resource.kind == Resource::Kind::file)
    co_return co_await send_file(routed, context, resource, target);

  Result<StoredDocument> document =
      co_await read_document(services, context.request, target, any_body());
  if (!document) co_return document.error();
  co_return co_await send_rewritten(routed, context, resource, *document);
}

}  // namespace

Task<Result<void>> serve(const Services& services, RequestContext& context, const EffectiveMap& map,
                         const Routing& routing) {
  const DriverRequest routed{services, map, routing, *routing.resource};
  const Result<void> answered = co_await answer(routed, context);
  if (!answered) co_return routed.resource.protocol->explain(answered.error());
  co_return answered;
}

std::map<std::string, std::string> pinned_commits(const EffectiveMap& map,
                                                  const Resource& resource) {
  std::map<std::string, std::string> commits;
  for (const std::string& prefix : resource.protocol->url_prefixes(resource)) {
    for (const Mapping* mapping : map.with_prefix(prefix)) {
      const std::optional<Resource> revision =
          mapping->snapshot ? resource_of(mapping->url) : std::nullopt;
      if (revision && revision->repository == resource.repository && !revision->is_at_commit())
        commits.emplace(percent_decode(revision->revision), mapping->snapshot->commit);
    }
  }
  return commits;
}

}  // namespace mm::driver
