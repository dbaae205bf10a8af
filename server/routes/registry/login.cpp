#include "server/routes/registry/login.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <fmt/ranges.h>
#include "common/encoding.h"
#include "common/json.h"
#include "common/query.h"
#include "common/text.h"
#include "server/http/messages.h"
#include "server/policy/upstream_errors.h"
#include "server/protocols/oci/names.h"
#include "server/protocols/oci/tokens.h"
#include "server/routes/registry/tickets.h"
#include "server/routes/replies/replay.h"
#include "server/upstream/source.h"

namespace mm::registry {
namespace {

Task<Result<UpstreamResponse>> ping_upstream(const RoutedRequest& routed) {
  if (routed.services.settings.offline) co_return offline_error();
  const Source source{.url = routed.url.resolve("/v2/").value(), .is_clients_own = true};
  const Headers no_fields;
  Fetch fetch(routed.services.upstream_config);
  co_return co_await fetch.open(source, Method::get, no_fields);
}

bool is_pinned_registry(const RoutedRequest& routed) {
  return std::ranges::any_of(
      routed.map.with_prefix(fmt::format("{}/v2/", routed.url.origin())),
      [](const Mapping* mapping) {
        return oci::Name::parse(mapping->url).value_or(oci::Name()).is_download();
      });
}

// Whether a scope such as "repository:acme/tiny:pull" is only for what the mirror serves itself.
bool is_mirrored_pull(const RoutedRequest& routed, std::string_view scope) {
  const auto [type, rest] = cut(scope, ':');
  const auto [name, actions] = cut(rest, ':');
  const Result<Url> manifests =
      routed.url.resolve(fmt::format("/v2/{}/manifests/latest", percent_encode(name, "/")));
  const Rule* rule = manifests ? routed.map.file->rule_for(*manifests) : nullptr;
  return type == "repository" && actions == "pull" &&
         (rule == nullptr || rule->action != Action::pass);
}

bool wants_only_pulls(const RoutedRequest& routed, std::string_view form) {
  const std::string scopes = fmt::format("{}", fmt::join(query_values(form, "scope"), " "));
  return !scopes.empty() && std::ranges::all_of(split(scopes, ' '), [&](auto scope) {
    return is_mirrored_pull(routed, scope);
  });
}

// Returns false, with nothing sent, if the registry has no token service.
Task<Result<bool>> pass_to_token_service(RoutedRequest& routed) {
  const Result<UpstreamResponse> answer = co_await ping_upstream(routed);
  if (!answer) co_return answer.error();
  const std::optional<Url> named =
      answer->redirects.empty() ? oci::token_service_in(*answer) : std::nullopt;
  if (!named) co_return false;
  const auto is_service = [](std::string_view name) { return name == "service"; };
  const Url asked = routed.url.without_parameters(is_service);
  const Result<Url> service =
      Url::parse(fmt::format("{}&{}", named->spelling(), cut(asked.spelling(), '?').second));
  if (!service) co_return service.error();
  const Forwarding forwarding = routed.forwarding();
  const Result<void> passed =
      co_await pass_through(routed.context, *service, forwarding, routed.services.upstream_config);
  co_return passed ? Result<bool>(true) : passed.error();
}

}  // namespace

Error challenge(const RoutedRequest& routed) {
  const std::string prefix = routed.forwarding().prefix;
  const std::optional<oci::Name> name = oci::Name::parse(routed.url);
  std::string value = fmt::format(R"(Bearer realm="{}{}",service="{}")",
                                  prefix.empty() ? routed.url.origin() : prefix, oci::token_path,
                                  routed.url.authority());
  if (name && name->is_download())
    value += fmt::format(R"(,scope="repository:{}:pull")",
                         cut(name->repository.substr(routed.url.origin().size() + 1), '/').second);
  return {.code = Errc::unauthorized,
          .cause = "the registry wants a login",
          .remedy = "log in, and check the image's name",
          .headers = {{"WWW-Authenticate", value}}};
}

// A client that is not challenged here may never offer its login.
Task<Result<void>> serve_ping(RoutedRequest& routed) {
  RequestContext& context = routed.context;
  const Request& request = context.request;
  if (!oci::is_usual_registry(routed.url) && !is_pinned_registry(routed) &&
      !routed.services.settings.offline) {
    if (routed.routing.disposition == Routing::Disposition::refuse) co_return declined();
    const Result<UpstreamResponse> answer = co_await ping_upstream(routed);
    const bool is_registry = !answer || oci::token_service_in(*answer) ||
                             answer->head.headers.has("Docker-Distribution-Api-Version");
    if (!is_registry) co_return declined();
  }
  context.is_listed = false;
  // A client checks a login by asking again with it.
  if (request.headers.has("Authorization") &&
      routed.routing.disposition != Routing::Disposition::refuse &&
      !routed.services.settings.offline && routed.entry_point == EntryPoint::proxy)
    co_return co_await routed.pass();
  Response response =
      response_of("application/json", "{}", request.headers.has("Authorization") ? 200 : 401);
  response.headers.add("Docker-Distribution-Api-Version", "registry/2.0");
  if (response.status == 401) response.headers.add(challenge(routed).headers);
  co_await send(context.client, response);
  co_return Result<void>();
}

Task<Result<void>> serve_token(RoutedRequest& routed) {
  RequestContext& context = routed.context;
  context.is_listed = false;
  context.url = without_query(routed.url);
  const Result<bool> has_form = co_await read_query(routed);
  if (!has_form) co_return has_form.error();
  const std::string form = routed.body.value_or(std::string(routed.url.query()));
  // By mirror URL, the client has not said which registry its login is for.
  const bool may_pass = routed.entry_point == EntryPoint::proxy &&
                        route_as_passed(routed.map, routed.mode(), false, routed.url).disposition ==
                            Routing::Disposition::pass;
  if (may_pass &&
      (!wants_only_pulls(routed, form) || query_value(form, "grant_type") == "refresh_token")) {
    const Result<bool> passed = co_await pass_to_token_service(routed);
    if (!passed) co_return passed.error();
    if (*passed) co_return Result<void>();
  }
  std::string login(context.request.headers.get("Authorization"));
  if (query_value(form, "grant_type") == "password")
    login =
        "Basic " + to_base64(query_value(form, "username") + ":" + query_value(form, "password"));
  const std::string ticket = ticket_for(login, routed.services.secrets);
  Response response =
      response_of("application/json",
                  dump_json({{"token", ticket}, {"access_token", ticket}, {"expires_in", 3600}}));
  response.headers.add("Cache-Control", "no-store");
  co_await send(context.client, response);
  co_return Result<void>();
}

}  // namespace mm::registry
