#include "server/routes/router.h"

#include "common/crypto.h"
#include "common/text.h"
#include "server/http/messages.h"
#include "server/http/status.h"
#include "server/mirror/live_map.h"
#include "server/policy/secrets.h"
#include "server/routes/admission.h"
#include "server/routes/api/api.h"
#include "server/protocols/adapters.h"
#include "server/routes/job_log.h"
#include "server/routes/pages.h"
#include "server/routes/traffic_log.h"
#include "server/routes/usage_report.h"
#include "server/routes/ways_in.h"
#include "server/upstream/exchange.h"

namespace mm {
namespace {

constexpr std::string_view files_prefix = "/files/";
constexpr std::string_view hash_prefix = "/sha256/";

Task<Result<void>> failure(Error error) { co_return error; }

// For a request that failed before its URL was read, which may be because it holds a password.
std::string shown(const Address& address, const Secrets& secrets) {
  if (address.url) return secrets.conceal(address.url->str());
  const std::string mirrored = mirrored_url(address.target);
  if (mirrored.empty()) return printable(address.path());
  const Result<Url> url = Url::parse(mirrored);
  return url ? secrets.conceal(url->str()) : "";
}

// The URL of the file that a request was for, if it was for one.
Result<Url> file_url_of(const Visit& visit, const Settings& settings) {
  const Result<Address> address = address_of(visit.request, settings.aliases);
  if (!address) return address.error();
  if (address->url) return *address->url;
  const std::string mirrored = mirrored_url(address->target);
  return Url::parse(mirrored.empty() ? visit.url : mirrored);
}

Problem stale_answer(const Visit& visit) {
  return {.kind = Problem::Kind::stale,
          .url = visit.url,
          .cause = "upstream did not confirm it, so the job got the stored copy",
          .remedy = "pin it, if the job must not depend on what is stored",
          .is_final = true};
}

}  // namespace

Task<> Router::handle(const Request& request, Responder& client) {
  // A tunnel lasts as long as its client likes, and nobody waits for that.
  const JobLog::Running running(request.method == std::string_view("CONNECT") ? nullptr
                                                                              : services_.job_log);
  Stopwatch watch(client);
  Visit visit{request, watch, job_of(request)};
  // As it is from a client that has put the token in the place of the user name.
  if (!visit.job.empty() && !services_.settings.client_token.empty() &&
      same_secret(visit.job, services_.settings.client_token)) {
    visit.job.clear();
  }
  Result<Address> address = address_of(request, services_.settings.aliases);
  if (address) {
    const Result<void> clean = check_no_stray_token(*address, services_.settings);
    if (!clean) address = clean.error();
  }
  Result<void> done;
  try {
    if (address) {
      done = co_await dispatch(visit, *address);
    } else {
      done = address.error();
    }
  } catch (const std::exception& exception) {
    done = Error{Errc::internal, exception.what(), "try again"};
  }
  if (done) {
    record(visit, watch, nullptr);
    co_return;
  }
  if (visit.url.empty() && address) visit.url = shown(*address, services_.secrets);
  co_await fail(visit, watch, done.error());
}

Task<> Router::refuse(const Request& request, Responder& client, const Error& error) {
  Stopwatch watch(client);
  Visit visit{request, watch};
  co_await fail(visit, watch, error);
}

Task<> Router::fail(Visit& visit, const Stopwatch& watch, Error error) {
  const bool is_refusal = status_of(error).status < 500 && error.code != Errc::upstream_refused;
  visit.outcome = is_refusal ? Outcome::refused : Outcome::failed;
  // Before the client hears of it, and so before the job can end.
  if (services_.job_log != nullptr) note_problem(visit, error);
  // A response that has begun is aborted by leaving it unfinished.
  if (visit.client.status() == 0)
    co_await send_error(visit.request, visit.client, error, visit.url);
  record(visit, watch, &error);
}

void Router::note_problem(const Visit& visit, Error& error) const {
  const Settings& settings = services_.settings;
  Result<Url> url = file_url_of(visit, settings);
  if (!url) return;
  const std::shared_ptr<const MapInForce> map = services_.map.for_clients();
  const Request& request = visit.request;
  Routing routing = route_by_either_name(*map, {.strict = settings.strict}, WayIn::mirror_url,
                                         request.only_reads(), *url, settings.upstream);
  // A file of a branch is mapped by the URL that it has under its commit.
  const Mapping* served = map->find(visit.url);
  if (served != nullptr && !served->snapshot) routing.mapping = served;
  if (request.method == std::string_view("CONNECT") &&
      map->file->passes_all_of(url->host(), url->port()))
    return;
  std::optional<Problem> problem = problem_of({request, *url, visit.url, routing, error});
  if (!problem) return;
  const bool is_refusal = problem->kind == Problem::Kind::not_mapped;
  std::string remedy = services_.job_log->note(std::move(*problem));
  if (!is_refusal) return;
  error = {error.code, error.cause, std::move(remedy)};
  if (const std::optional<Resource> resource = resource_of(*url))
    error = resource->protocol->explain(std::move(error));
}

void Router::record(const Visit& visit, const Stopwatch& watch, const Error* error) {
  Monitoring::count(visit, watch.first_byte(), error);
  services_.traffic.note(visit, error);
  if (!services_.settings.offline) services_.usage.note(visit);
  // Some clients wait for a 407 before they show the token.
  if (services_.job_log != nullptr && visit.client.status() != 407 &&
      !visit.url.starts_with(api_prefix)) {
    services_.job_log->count(visit);
    if (visit.outcome == Outcome::stale && !services_.settings.offline) {
      services_.job_log->note(stale_answer(visit));
    }
  }
  log_.record(visit, watch.elapsed(), error != nullptr ? error->cause : std::string_view());
}

Result<void> Router::admit(const Request& request, const Address& address) const {
  if (request.headers.lists("Via", services_.uplink.via)) {
    return Error{Errc::loop, "this request has come from this mirror itself",
                 "point --upstream-proxy, --connect-to and the map's sources elsewhere"};
  }
  MM_TRY(check_network(request, services_.settings));
  MM_TRY(check_host(request, services_.settings));
  MM_TRY(check_not_from_page(request, services_.settings));
  return check_token(request, address, services_.settings);
}

// Not a coroutine: it only chooses one.
Task<Result<void>> Router::dispatch(Visit& visit, Address& address) {
  const std::string_view path = address.path();
  const std::string mirrored = address.url ? "" : mirrored_url(address.target);
  const bool names_a_file = address.url || !mirrored.empty() || path.starts_with(files_prefix) ||
                            path.starts_with(hash_prefix);
  if (!address.url && mirrored.empty()) visit.url = printable(path);
  if (path.starts_with(api_prefix)) return serve_api(services_, visit, address);
  if (Monitoring::has_route(path)) return monitoring_.serve(visit, address);
  if (!names_a_file && path != usage_path) return serve_page(services_, visit, address);

  if (const Result<void> admitted = admit(visit.request, address); !admitted) {
    return failure(admitted.error());
  }
  if (address.url) {
    if (visit.request.method == std::string_view("CONNECT")) {
      return serve_connect(services_, visit, *address.url);
    }
    return serve_url(services_, visit, std::move(*address.url), WayIn::proxy);
  }
  if (path == usage_path) return serve_usage(services_, visit);
  if (path.starts_with(files_prefix)) {
    return serve_path(services_, visit, path.substr(files_prefix.size()));
  }
  if (path.starts_with(hash_prefix)) {
    return serve_hash(services_, visit, path.substr(hash_prefix.size()));
  }
  Result<Url> url = Url::parse(mirrored);
  if (!url) return failure(url.error());
  return serve_url(services_, visit, std::move(*url), WayIn::mirror_url);
}

}  // namespace mm
