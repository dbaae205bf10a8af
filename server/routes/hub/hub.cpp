#include "server/routes/hub/hub.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "common/text.h"
#include "common/workers.h"
#include "server/http/messages.h"
#include "server/mirror/mirror.h"
#include "server/policy/hub_site.h"
#include "server/routes/address.h"
#include "server/routes/hub/document.h"
#include "server/routes/hub/listing.h"

namespace mm::hub {
namespace {

// A job resolves its branch before each file, so it must hardly notice a Hub that hangs.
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
Task<Result<std::string>> commit_for(const Inquiry& inquiry, const Request& request) {
  const HubPath& path = inquiry.path;
  if (inquiry.routing.snapshot != nullptr) co_return inquiry.routing.snapshot->snapshot->commit;
  if (is_commit(path.revision)) co_return path.revision;
  if (path.revision.empty() || path.part() == HubPath::Part::call) co_return std::string();

  const Url url = path.description().url();
  const Target target = target_for(inquiry, url);
  const Result<Document> description = co_await read_document(inquiry.services, request, target);
  if (description) co_return co_await inquiry.services.disk.run(commit_in, description->body);
  // Some stand-ins for the Hub have only its files, and some tokens may read nothing else.
  const Error& error = description.error();
  if (error.code == Errc::upstream_refused && !error.headers.has("X-Error-Code")) {
    co_return std::string();
  }
  co_return error;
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
  const Result<std::string> commit = co_await commit_for(inquiry, visit.request);
  if (!commit) co_return commit.error();
  const HubPath path = commit->empty() ? inquiry.path : inquiry.path.at(*commit);
  const Url url = path.url();
  if (const Rule* ban = ban_on(*inquiry.map.file, url)) co_return denial_by(*ban);
  if (!commit->empty()) visit.snapshot = {inquiry.path.name(), *commit};

  if (path.part() == HubPath::Part::call) {
    if (services.settings.offline) co_return offline_error();
    co_return co_await serve_call(inquiry, visit, url);
  }
  const Target target = target_for(inquiry, url);
  visit.url = target.key;
  if (path.part() == HubPath::Part::listing) {
    co_return co_await serve_listing(inquiry, visit, path, target);
  }
  const Result<void> served = co_await services.mirror.serve(visit, target);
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
