#include "server/routes/git/lfs.h"

#include "common/text.h"
#include "common/units.h"
#include "server/http/messages.h"
#include "server/policy/credentials.h"
#include "server/policy/upstream_errors.h"
#include "server/protocols/lfs/lfs.h"
#include "server/routes/driver/document.h"
#include "server/routes/git/refs.h"
#include "server/routes/job_log.h"
#include "server/routes/problem.h"
#include "server/upstream/source.h"

namespace mm::lfs {
namespace {

constexpr std::size_t max_batch_size = 2 * mib;
constexpr std::size_t max_links_size = 32 * mib;

// Upstream's links for these objects. They are kept, so that no download asks for its own again.
Task<Result<Links>> ask_for_links(const RoutedRequest& routed, const std::vector<Object>& objects) {
  const UpstreamConfig& upstream_config = routed.services.upstream_config;
  const Source source{.url = routed.url,
                      .credentials = credentials_in(routed.context.request.headers),
                      .is_clients_own = true};
  const Message request = request_for_links(routed.url, objects);
  Fetch fetch(upstream_config);
  const Result<UpstreamResponse> answer = co_await fetch.send(source, request);
  if (!answer) co_return answer.error();
  if (answer->head.status != 200) co_return failure_of(*answer);
  const Result<std::string> body = co_await fetch.read_up_to(max_links_size);
  Result<Links> links = body ? links_in(*body) : body.error();
  if (!links) co_return links;
  for (const Object& object : objects) {
    if (const auto link = links->find(object.oid); link != links->end() && link->second)
      upstream_config.grants->put(url_of(routed.url, object).str(), source.credentials,
                                  *link->second);
  }
  co_return links;
}

Grant link_to_mirror(const RoutedRequest& routed, const Url& object) {
  const std::string prefix = routed.forwarding().prefix;
  const Result<Url> here = Url::parse(prefix + object.str().substr(object.origin().size()));
  return {prefix.empty() || !here ? object : *here, credentials_in(routed.context.request.headers)};
}

// The client is told per object, and so does not try again.
Error note_failure(const RoutedRequest& routed, const Url& url, Error error) {
  const Request read = git::plain_request(routed.context.request);
  const std::optional<Problem> problem = problem_of({read, url, url.str(), Routing(), error});
  if (problem && routed.services.job_log != nullptr) routed.services.job_log->note(*problem);
  error.upstream_status = status_of(error).status;
  return error;
}

// To `git lfs prune`, a link is proof that the object can be had again. So where upstream gives no
// list, an object keeps its link only if a parent, a bucket or a retry gives its first byte.
Task<Result<Links>> without_unavailable(const RoutedRequest& routed,
                                        const std::vector<Object>& objects, Links links) {
  const Request request = git::plain_request(routed.context.request);
  std::optional<Error> outage;  // Waited for only once.
  for (const Object& object : objects) {
    const Url url = url_of(routed.url, object);
    const Target target = routed.target_at(url).value();
    Result<driver::StoredDocument> start = outage.value_or(Error());
    if (!outage)
      start = co_await driver::read_part(routed.services, request, target, {0, 1},
                                         routed.context.client);
    if (start) continue;
    const Error error = co_await routed.with_challenge(start.error(), target.key);
    if (status_of(error).status == 401) co_return error;
    if (error.code != Errc::offline && error.upstream_status != 404) outage = error;
    links.at(object.oid) = note_failure(routed, url, error);
  }
  co_return links;
}

Task<Result<Links>> links_for(const RoutedRequest& routed, const std::vector<Object>& objects) {
  Links links;
  std::vector<Object> missing;
  for (const Object& object : objects) {
    const Url url = url_of(routed.url, object);
    const Result<Target> target = routed.target_at(url);
    if (!target) co_return target.error();
    links.emplace(object.oid, link_to_mirror(routed, url));
    const std::shared_ptr<const OpenEntry> stored = co_await routed.stored_copy(*target);
    if (!stored && !target->is_frozen()) missing.push_back(object);
  }
  routed.context.outcome = missing.empty() ? Outcome::hit : Outcome::miss;
  if (missing.empty()) co_return links;
  if (routed.services.settings.offline)
    co_return co_await without_unavailable(routed, missing, std::move(links));
  const Result<Links> offered = co_await ask_for_links(routed, missing);
  const bool has_own_login =
      !own_credentials(routed.url, routed.services.settings.upstream).empty();
  if (!offered && (offered.error().code == Errc::protocol ||
                   (offered.error().code == Errc::upstream_refused && !has_own_login)))
    co_return offered;
  if (!offered) co_return co_await without_unavailable(routed, missing, std::move(links));
  for (const auto& [oid, link] : *offered) {
    if (!link && link.error().code == Errc::protocol) co_return link.error();
    if (!link && links.contains(oid)) links.at(oid) = link;
  }
  co_return links;
}

Task<Result<void>> serve_batch(RoutedRequest& routed) {
  RequestContext& context = routed.context;
  context.is_listed = false;
  const Result<std::string> body =
      co_await read_whole_body(context.request, context.client, max_batch_size);
  const Result<Batch> batch = body ? Batch::parse(routed.body.emplace(*body)) : body.error();
  if (!batch) co_return batch.error();
  if (!batch->is_download) co_return declined();
  const Result<Links> links = co_await links_for(routed, batch->objects);
  if (!links) co_return links.error();
  Response response = response_of(media_type, response_with(batch->objects, *links));
  response.headers.add("Cache-Control", "no-store");
  co_await send(context.client, response);
  co_return Result<void>();
}

}  // namespace

bool is_lfs_request(const RoutedRequest& routed) {
  const Request& request = routed.context.request;
  if (request.only_reads()) return object_at(routed.url).has_value();
  return is_batch(routed.url);
}

Task<Result<void>> serve(RoutedRequest& routed) {
  const Request& request = routed.context.request;
  const Routing::Disposition disposition = routed.routing.disposition;
  if (!request.only_reads()) {
    const bool is_lfs =
        request.method == "POST" && request.headers.get("Content-Type").starts_with(media_type);
    if (disposition != Routing::Disposition::mirror || !is_lfs) co_return declined();
    co_return co_await serve_batch(routed);
  }
  // Upstream does not know this URL, so it cannot be passed.
  if (disposition == Routing::Disposition::refuse) co_return declined();
  Target target = routed.target();
  target.may_pass = false;
  const Result<void> served = co_await routed.services.mirror.serve(routed.context, target);
  if (served) co_return served;
  co_return co_await routed.with_challenge(served.error(), target.key);
}

}  // namespace mm::lfs
