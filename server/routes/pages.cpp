#include "server/routes/pages.h"

#include <fmt/format.h>

#include "common/query.h"
#include "common/version.h"
#include "server/http/messages.h"
#include "server/routes/admission.h"
#include "server/routes/dashboard.h"
#include "server/routes/runner_setup.h"

namespace mm {
namespace {

constexpr std::string_view plain_text = "text/plain; charset=utf-8";
constexpr std::string_view pem = "application/x-pem-file";

Result<Response> env_script(const Services& services, const RequestContext& context,
                            const RequestTarget& address) {
  MM_TRY(check_token(context.request, address, services.settings));
  const MirrorAccess access{own_url(context.request), query_value(address.query(), "job"),
                            services.settings.client_token};
  Response response = response_of(plain_text, setup_script(access, services.ca_control.roots()));
  response.headers.add("Cache-Control", "no-store");
  return response;
}

Response front_page(const Request& request) {
  return response_of(plain_text, fmt::format(R"page(modelmirror {0}

Fetch one file:     curl -fO {1}/https/HOST/PATH
Set up a CI job:    eval "$(curl -fsS {1}/env.sh || echo false)"
See it at work:     {1}/ui
)page",
                                             version(), own_url(request).origin()));
}

Task<Result<Response>> page_at(const Services& services, const RequestContext& context,
                               const RequestTarget& address) {
  const std::string_view path = address.path();
  if (path == "/healthz") co_return response_of(plain_text, "ok\n");

  Result<void> admitted = check_network(context.request, services.settings);
  if (admitted) admitted = check_host(context.request, services.settings);
  if (!admitted) co_return admitted.error();
  if (path == "/") co_return front_page(context.request);
  if (is_dashboard(path)) co_return dashboard_file(path);
  if (path == "/env.sh") co_return env_script(services, context, address);
  const std::string roots = services.ca_control.roots();
  if (path == "/ca.pem") co_return response_of(pem, roots);
  if (path == "/ca-bundle.pem") {
    std::string bundle = co_await services.disk.run(ca_bundle, roots);
    co_return response_of(pem, std::move(bundle));
  }
  co_return Error{Errc::not_found, "this mirror has no such route",
                  "ask for a file as /https/HOST/PATH, /files/PATH or /sha256/HASH"};
}

}  // namespace

Task<Result<void>> serve_page(const Services& services, RequestContext& context,
                              const RequestTarget& address) {
  const Result<Response> page = co_await page_at(services, context, address);
  if (!page) co_return page.error();
  if (!context.request.only_reads()) co_return wrong_method("GET, HEAD");
  co_await send(context.client, *page);
  co_return Result<void>();
}

}  // namespace mm
