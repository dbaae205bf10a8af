#include "server/routes/router.h"

#include "common/crypto.h"
#include "common/text.h"
#include "server/http/messages.h"
#include "server/http/status.h"
#include "server/policy/upstream_errors.h"
#include "server/protocols/adapters.h"
#include "server/protocols/s3/s3.h"
#include "server/routes/admission.h"
#include "server/routes/api/api.h"
#include "server/routes/entry_points.h"
#include "server/routes/pages.h"
#include "server/routes/registry/tickets.h"
#include "server/routes/usage_report.h"

namespace mm {
namespace {

constexpr std::string_view files_prefix = "/files/";
constexpr std::string_view hash_prefix = "/sha256/";

Task<Result<void>> failure(Error error) { co_return error; }

// For a request that failed before its URL was read, which may be because it holds a password.
std::string shown(const RequestTarget& address, const Secrets& secrets) {
  if (address.url) return secrets.redact(address.url->str());
  const std::string mirrored = mirrored_url(address.target);
  if (mirrored.empty()) return printable(address.path());
  const Result<Url> url = Url::parse(mirrored);
  return url ? secrets.redact(url->str()) : "";
}

// The URL of the file that a request was for, if it was for one.
Result<Url> file_url_of(const RequestContext& context, const Settings& settings) {
  const Result<RequestTarget> address = request_target_of(context.request, settings.aliases);
  if (!address) return address.error();
  if (address->url) return *address->url;
  const std::string mirrored = mirrored_url(address->target);
  return Url::parse(mirrored.empty() ? context.url : mirrored);
}

std::optional<Response> error_form(const RequestContext& context, const Error& error,
                                   const Settings& settings) {
  // Ollama and download scripts take any body for the range that they asked for.
  const Headers& fields = context.request.headers;
  if (context.protocol == nullptr || (!range_in(fields).empty() && !s3::is_from_sdk(fields)))
    return std::nullopt;
  const std::optional<Document> document = context.protocol->error_document(
      file_url_of(context, settings).value(), status_of(error).status,
      "modelmirror: " + without_controls(error.message()));
  if (!document) return std::nullopt;
  return Response{.status = document->status, .headers = document->fields, .body = document->body};
}

Problem stale_answer(const RequestContext& context) {
  return {.kind = Problem::Kind::stale,
          .url = context.url,
          .cause = "upstream did not confirm it, so the job got the stored copy",
          .remedy = "pin it, if the job must not depend on what is stored",
          .is_final = true};
}

void note_if_unchecked(const Services& services, const RequestContext& context) {
  const bool is_download = context.outcome == Outcome::passed && context.is_binary;
  if (!is_download && context.outcome != Outcome::tunnelled) return;
  const Result<Url> url = file_url_of(context, services.settings);
  std::optional<Problem> problem =
      url ? problem_of_passing(*services.map.for_clients()->file, *url, context.url) : std::nullopt;
  if (problem) services.job_log->note(std::move(*problem));
}

}  // namespace

Task<> Router::handle(const Request& received, Responder& client) {
  const std::optional<Request> redeemed = registry::without_ticket(received, services_.secrets);
  const Request& request = redeemed ? *redeemed : received;
  // A tunnel lasts as long as its client likes, and nobody waits for that.
  const JobLog::Running running(request.method == std::string_view("CONNECT") ? nullptr
                                                                              : services_.job_log);
  RequestContext context{request, client, job_of(request)};
  // Drop a label that equals the token, as when a client sends the token as its user name.
  if (!context.job.empty() && !services_.settings.client_token.empty() &&
      same_secret(context.job, services_.settings.client_token)) {
    context.job.clear();
  }
  Result<RequestTarget> address = request_target_of(request, services_.settings.aliases);
  if (address) {
    const Result<void> clean = check_no_stray_token(*address, services_.settings);
    if (!clean) address = clean.error();
  }
  Result<void> done;
  try {
    if (address) {
      done = co_await dispatch(context, *address);
    } else {
      done = address.error();
    }
  } catch (const std::exception& exception) {
    done = Error{Errc::internal, exception.what(), "try again"};
  }
  if (done) {
    record(context, nullptr);
    co_return;
  }
  if (context.url.empty() && address) context.url = shown(*address, services_.secrets);
  co_await fail(context, done.error());
}

Task<> Router::refuse(const Request& request, Responder& client, const Error& error) {
  RequestContext context{request, client};
  co_await fail(context, error);
}

Task<> Router::fail(RequestContext& context, Error error) {
  const bool is_refusal = status_of(error).status < 500 && error.code != Errc::upstream_refused;
  context.outcome = is_refusal ? Outcome::refused : Outcome::failed;
  // Clients read a quota's fields only on a 429, and this is a 502.
  if (const std::optional<Duration> wait = retry_after(error, wall_time()))
    error.headers.set("Retry-After", std::to_string(*wait / 1s));
  // Record the problem before the client gets the error, and so before the job can end.
  if (services_.job_log != nullptr) note_problem(context, error);
  // A response that has begun is aborted by leaving it unfinished.
  if (context.client.status() == 0) {
    const std::optional<Response> form = error_form(context, error, services_.settings);
    co_await send_error(context.request, context.client, error, context.url,
                        form ? &*form : nullptr);
  }
  record(context, &error);
}

void Router::note_problem(const RequestContext& context, Error& error) const {
  const Settings& settings = services_.settings;
  Result<Url> url = file_url_of(context, settings);
  // A request by hash has no URL of its own.
  if (!url && is_policy_refusal(error)) url = own_url(context.request);
  if (!url) return;
  const std::shared_ptr<const EffectiveMap> map = services_.map.for_clients();
  const Request& request = context.request;
  Routing routing = route_by_either_name(*map, {.strict = settings.strict}, EntryPoint::mirror_url,
                                         request.only_reads(), *url, settings.upstream);
  // A file of a branch is mapped by the URL that it has under its commit.
  const Mapping* served = map->find(context.url);
  if (served != nullptr && !served->snapshot) routing.mapping = served;
  if (request.method == std::string_view("CONNECT") &&
      map->file->passes_all_of(url->host(), url->port()))
    return;
  std::optional<Problem> problem = problem_of({request, *url, context.url, routing, error});
  if (!problem) return;
  const bool is_refusal = problem->kind == Problem::Kind::not_mapped;
  std::string remedy = services_.job_log->note(std::move(*problem));
  if (!is_refusal) return;
  error = {error.code, error.cause, std::move(remedy)};
  if (const std::optional<Resource> resource = resource_of(*url))
    error = resource->protocol->explain(std::move(error));
}

void Router::record(RequestContext& context, const Error* error) {
  const bool was_prefetched =
      services_.prefetcher != nullptr && services_.prefetcher->note_request(context.url);
  if (was_prefetched && context.outcome == Outcome::hit) context.outcome = Outcome::miss;
  Monitoring::count(context, error);
  services_.traffic.note(context, error);
  if (error != nullptr) services_.failures.note(context, *error);
  if (!services_.settings.offline) services_.usage.note(context);
  // Some clients wait for a 407 before they show the token.
  if (services_.job_log != nullptr && context.client.status() != 407 &&
      !context.url.starts_with(api_prefix)) {
    services_.job_log->count(context);
    if (context.outcome == Outcome::stale && !services_.settings.offline) {
      services_.job_log->note(stale_answer(context));
    }
    if (services_.map.has_policy()) note_if_unchecked(services_, context);
  }
  log_.record(context, now() - context.began, error != nullptr ? error->cause : std::string_view());
}

Result<void> Router::admit(const Request& request, const RequestTarget& address) const {
  if (request.headers.lists("Via", services_.upstream_config.via)) {
    return Error{Errc::loop, "this request has come from this mirror itself",
                 "point --upstream-proxy, --connect-to and the map's sources elsewhere"};
  }
  MM_TRY(check_network(request, services_.settings));
  MM_TRY(check_host(request, services_.settings));
  MM_TRY(check_not_from_page(request, services_.settings));
  return check_token(request, address, services_.settings);
}

// Not a coroutine: it only picks the coroutine to run.
Task<Result<void>> Router::dispatch(RequestContext& context, RequestTarget& address) {
  const std::string_view path = address.path();
  const std::string mirrored = address.url ? "" : mirrored_url(address.target);
  const bool names_a_file = address.url || !mirrored.empty() || path.starts_with(files_prefix) ||
                            path.starts_with(hash_prefix);
  if (!address.url && mirrored.empty()) context.url = printable(path);
  if (path.starts_with(api_prefix)) return serve_api(services_, context, address);
  if (Monitoring::has_route(path)) return monitoring_.serve(context, address);
  if (!names_a_file && path != usage_path) return serve_page(services_, context, address);

  if (const Result<void> admitted = admit(context.request, address); !admitted) {
    return failure(admitted.error());
  }
  if (address.url) {
    if (context.request.method == std::string_view("CONNECT")) {
      return serve_connect(services_, context, *address.url);
    }
    return serve_url(services_, context, std::move(*address.url), EntryPoint::proxy);
  }
  if (path == usage_path) return serve_usage(services_, context);
  if (path.starts_with(files_prefix)) {
    return serve_path(services_, context, path.substr(files_prefix.size()));
  }
  if (path.starts_with(hash_prefix)) {
    return serve_hash(services_, context, path.substr(hash_prefix.size()));
  }
  Result<Url> url = Url::parse(mirrored);
  if (!url) return failure(url.error());
  return serve_url(services_, context, std::move(*url), EntryPoint::mirror_url);
}

}  // namespace mm
