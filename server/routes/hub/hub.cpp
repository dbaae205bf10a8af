#include "server/routes/hub/hub.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "common/encoding.h"
#include "common/text.h"
#include "common/workers.h"
#include "config/snapshot.h"
#include "server/http/messages.h"
#include "server/mirror/mirror.h"
#include "server/policy/hub_site.h"
#include "server/routes/address.h"
#include "server/routes/hub/branch.h"
#include "server/routes/hub/document.h"
#include "server/routes/hub/listing.h"
#include "server/routes/hub/revisions.h"
#include "server/routes/hub/stored_tree.h"
#include "server/routes/job_log.h"

namespace mm::hub {
namespace {

// A client with no label resolves its branch before each file, so it must hardly notice a Hub that
// hangs.
constexpr Duration patience_for_branch = 1s;

struct Inquiry {
  const Services& services;
  const MapInForce& map;
  const Routing& routing;
  const HubPath& path;
};

// What this client puts before the Hub's paths.
std::string endpoint_of(const Request& request, const Settings& settings) {
  const Address address = address_of(request, settings.aliases).value();
  if (address.url)
    return address.url->origin() == hub_origin ? std::string(hub_origin) : settings.upstream.hub;
  return fmt::format("{}{}{}/hf", own_url(request).origin(), address.token.empty() ? "" : "/t/",
                     address.token);
}

Target target_for(const Inquiry& inquiry, const Url& url) {
  const Mapping* mapping = inquiry.map.find(url.str());
  const Routing routing{.mapping = mapping != nullptr && !mapping->snapshot ? mapping : nullptr};
  Target target = target_of(url, routing, inquiry.services.secrets);
  if (target.ttl == forever) return target;
  const Rule* rule = inquiry.routing.rule;
  target.ttl = rule != nullptr && rule->ttl ? *rule->ttl : inquiry.services.settings.hub_ttl;
  target.patience = patience_for_branch;
  return target;
}

// Empty where the revision stays as it was asked for.
Task<Result<std::string>> commit_for(const Inquiry& inquiry, const Visit& visit) {
  const HubPath& path = inquiry.path;
  Revisions& revisions = inquiry.services.revisions;
  const Mapping* snapshot = inquiry.routing.snapshot;
  if (is_commit(path.revision)) co_return path.revision;
  if (snapshot != nullptr) {
    // The pin may move while the job runs.
    const std::string& pinned = snapshot->snapshot->commit;
    co_return revisions.holds(visit.job) ? revisions.hold(visit.job, path.name(), pinned, now())
                                         : pinned;
  }
  // These can be answered without a commit, but a job must get them for the one that it is held to.
  const bool needs_none = path.revision.empty() || path.part() == HubPath::Part::call;
  if (needs_none && !revisions.holds(visit.job)) co_return std::string();

  const Url url = path.description().url();
  const Target target = target_for(inquiry, url);
  Result<std::string> commit = co_await resolve_branch(inquiry.services, visit, path, target);
  if (commit || !needs_none) co_return commit;
  const Errc code = commit.error().code;
  if (code == Errc::upstream_refused || code == Errc::offline) co_return std::string();
  co_return commit;
}

// The commit settles the bytes of such a file, but `sync` and bundles leave it out.
void note_if_not_included(const Inquiry& inquiry, const HubPath& path, const Target& target) {
  const Services& services = inquiry.services;
  const Mapping* snapshot = inquiry.routing.snapshot;
  if (services.job_log == nullptr || services.settings.is_recording || snapshot == nullptr ||
      target.mapping != nullptr || !is_outside_include(*snapshot, path)) {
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

// Whether to try the stored listing. It stands in for a Hub that cannot be asked, or on which a
// pinned snapshot must not depend.
Task<bool> wants_tree(const Inquiry& inquiry, const HubPath& path, const Target& target) {
  const bool is_offline = inquiry.services.settings.offline;
  if (!is_commit(path.revision) || target.mapping != nullptr) co_return false;
  if (path.part() == HubPath::Part::call) co_return is_offline;
  if (!is_offline && inquiry.routing.snapshot == nullptr) co_return false;
  const std::string everyone;
  const Result<Stock::Holding> held =
      co_await inquiry.services.mirror.stock().look_here(target, everyone);
  co_return held && !held->ready;
}

Task<> report_bypass(const Services& services, const Url& url) {
  const std::string kind = "bypass";
  const std::string key = services.secrets.conceal(url.str());
  const std::string detail =
      "the file is over 50 GB, so the Hub's client fetches it through Xet and not from the mirror";
  spdlog::warn("{}: {}", key, detail);
  co_await services.disk.run(&Store::note_event, services.store, kind, key, detail);
}

Task<Result<void>> serve_listing(const Inquiry& inquiry, Visit& visit, const HubPath& path,
                                 const Target& target) {
  const Services& services = inquiry.services;
  const Result<Document> document = co_await read_document(services, visit.request, target);
  if (!document) co_return document.error();
  Result<WithoutXet> listing = co_await services.disk.run(without_xet, document->body);
  if (!listing) co_return listing.error();
  if (document->outcome == Outcome::miss) {
    for (const std::string& file : listing->bypassing) {
      const Url url = path.file(file.substr(0, 2048)).url();
      co_await report_bypass(services, url);
    }
  }

  Response response = response_of("application/json; charset=utf-8", std::move(listing->json));
  for (const std::string_view name : {"X-Repo-Commit", "Cache-Status", "Cache-Control"}) {
    if (document->fields.has(name)) response.headers.add(name, document->fields.get(name));
  }
  // The client follows this link with its token, and takes the lack of one for the last page.
  if (const std::optional<std::string> query = next_page(document->fields)) {
    response.headers.add(
        "Link", fmt::format("<{}{}{}>; rel=\"next\"", endpoint_of(visit.request, services.settings),
                            target.url.path(), *query));
  }
  visit.outcome = document->outcome;
  co_await send(visit.client, response);
  co_return Result<void>();
}

Task<Result<void>> serve_call(const Inquiry& inquiry, Visit& visit, const Url& url) {
  const Services& services = inquiry.services;
  Result<Document> document = co_await call_for_document(services, visit, url);
  if (!document) co_return document.error();
  Response response{
      .status = document->status, .headers = document->fields, .body = std::move(document->body)};
  Result<WithoutXet> listing = co_await services.disk.run(without_xet, response.body);
  if (listing) response.body = std::move(listing->json);
  // An old name's redirect starts at the Hub's root, which is not ours.
  if (const std::string_view location = document->fields.get("Location");
      location.starts_with('/')) {
    response.headers.set("Location",
                         endpoint_of(visit.request, services.settings).append(location));
  }
  visit.outcome = Outcome::passed;
  co_await send(visit.client, response);
  co_return Result<void>();
}

Task<Result<void>> answer(const Inquiry& inquiry, Visit& visit) {
  const Services& services = inquiry.services;
  const Result<std::string> commit = co_await commit_for(inquiry, visit);
  if (!commit) co_return commit.error();
  const HubPath path = commit->empty() ? inquiry.path : inquiry.path.at(*commit);
  const Url url = path.url();
  if (const Rule* ban = ban_on(*inquiry.map.file, url)) co_return denial_by(*ban);
  const Mapping* snapshot = inquiry.routing.snapshot;
  if (!commit->empty()) {
    visit.snapshot = {snapshot != nullptr ? name_of(*snapshot) : inquiry.path.name(), *commit};
  }
  const Target target = target_for(inquiry, url);
  if (path.part() != HubPath::Part::call) visit.url = target.key;

  const bool tries_tree = co_await wants_tree(inquiry, path, target);
  if (tries_tree) {
    const Result<bool> answered = co_await answer_from_tree(services, visit, path);
    if (!answered) co_return answered.error();
    if (*answered) co_return Result<void>();
  }
  if (path.part() == HubPath::Part::call) {
    if (services.settings.offline) co_return offline_error();
    co_return co_await serve_call(inquiry, visit, url);
  }
  if (path.part() == HubPath::Part::listing) {
    co_return co_await serve_listing(inquiry, visit, path, target);
  }
  const Result<void> served = co_await services.mirror.serve(visit, target);
  if (served) note_if_not_included(inquiry, path, target);
  if (served && visit.request.is_head() && visit.file_size > largest_without_xet) {
    co_await report_bypass(services, url);
  }
  co_return served;
}

}  // namespace

Task<Result<void>> serve(const Services& services, Visit& visit, const MapInForce& map,
                         const Routing& routing) {
  const Inquiry inquiry{services, map, routing, *routing.hub_path};
  const Result<void> answered = co_await answer(inquiry, visit);
  if (!answered) co_return explained(answered.error());
  co_return answered;
}

Error explained(Error error) {
  if (!error.headers.has("X-Error-Message"))
    error.headers.add("X-Error-Message",
                      printable("modelmirror: " + error.message().substr(0, 1000)));
  return error;
}

}  // namespace mm::hub
