#include "server/routes/api/api.h"

#include "server/http/status.h"
#include "server/routes/admission.h"
#include "server/routes/api/call.h"

namespace mm {
namespace api {

Routes all_routes() {
  Routes routes;
  for (const Routes& group :
       {mapping_routes(),    list_routes(),    fetch_routes(),     drift_routes(),
        acceptance_routes(), blob_routes(),    job_routes(),       snapshot_routes(),
        overview_routes(),   history_routes(), attention_routes(), removal_routes(),
        verify_routes(),     gc_routes(),      backup_routes(),    ca_routes(),
        model_routes(),      ban_routes(),     disk_use_routes(),  outage_routes(),
        use_routes()}) {
    routes.insert(routes.end(), group.begin(), group.end());
  }
  return routes;
}

}  // namespace api
namespace {

// What the path has in the place of the pattern's {…}, if it matches.
std::optional<std::string_view> match(std::string_view pattern, std::string_view path) {
  const std::vector<std::string_view> wanted = split(pattern, '/');
  const std::vector<std::string_view> given = split(path, '/');
  if (wanted.size() != given.size()) return std::nullopt;
  std::string_view id;
  for (std::size_t at = 0; at < wanted.size(); ++at) {
    if (wanted[at].starts_with('{')) {
      id = given[at];
    } else if (wanted[at] != given[at]) {
      return std::nullopt;
    }
  }
  return id;
}

Task<Result<Response>> answer(const Services& services, RequestContext& context,
                              const RequestTarget& address) {
  static const api::Routes routes = api::all_routes();
  const Request& request = context.request;
  const Result<void> admitted = check_admin(request, services.settings.admin_token);
  if (!admitted) co_return admitted.error();

  const std::string_view method = request.is_head() ? "GET" : std::string_view(request.method);
  std::string allowed;
  for (const api::Route& route : routes) {
    const auto id = match(route.path, address.path().substr(api_prefix.size()));
    if (id && route.method == method) {
      // A list is not held up for as long as a large file takes to sync.
      const Instant deadline = request.only_reads() ? now() + 2s : Instant::max();
      co_await services.fills.settled(deadline);
      const Result<void> prepared = co_await api::prepare(services, route.sharing);
      if (!prepared) co_return prepared.error();
      const api::Call call{services, request, context.client, address.query(), std::string(*id)};
      co_return co_await route.operation(call);
    }
    if (id) allowed.append(allowed.empty() ? "" : ", ").append(route.method);
  }
  if (!allowed.empty()) co_return wrong_method(allowed);
  co_return Error{Errc::not_found, "the admin API has no such route", "see docs/api.md"};
}

// RFC 9457.
Response problem(const Error& error) {
  const ErrorStatus status = status_of(error);
  Response response = api::json_response({{"type", "about:blank"},
                                          {"status", status.status},
                                          {"title", status.reason},
                                          {"detail", error.message()}},
                                         status.status);
  response.reason = status.reason;
  response.headers.set("Content-Type", "application/problem+json");
  response.headers.add(error.headers);
  return response;
}

}  // namespace

Task<Result<void>> serve_api(const Services& services, RequestContext& context,
                             const RequestTarget& address) {
  const Result<Response> response = co_await answer(services, context, address);
  // An operation with a long response has sent it already.
  if (context.client.status() == 0) {
    const Response sent = response ? *response : problem(response.error());
    co_await send(context.client, sent);
  }
  if (!response) co_return response.error();
  co_return Result<void>();
}

}  // namespace mm
