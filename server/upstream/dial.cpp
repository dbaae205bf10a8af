#include <fcntl.h>

#include <fmt/format.h>
#include "common/url_syntax.h"
#include "server/upstream/curl_easy.h"

namespace mm {

Task<Result<Fd>> dial(const UpstreamConfig& upstream_config, const Url& authority) {
  // For an https URL, libcurl would do the TLS handshake itself.
  const std::string_view host = split_authority(authority.authority()).host;
  const Url plain = Url::parse(fmt::format("http://{}:{}", host, authority.port())).value();
  const Purpose purpose =
      upstream_config.settings.is_for_local_job ? Purpose::job_tunnel : Purpose::tunnel;
  CurlEasy easy(co_await this_executor(), upstream_config, plain, purpose);
  easy.set(CURLOPT_CONNECT_ONLY, 1L);
  easy.set(CURLOPT_HTTPPROXYTUNNEL, 1L);
  easy.set(CURLOPT_FRESH_CONNECT, 1L);
  easy.start();
  const Instant deadline = now() + upstream_config.settings.stall_timeout;
  while (!easy.outcome()) co_await easy.wait(deadline);
  if (easy.outcome()->has_error()) co_return easy.outcome()->error();

  // libcurl closes its own descriptor with the transfer.
  curl_socket_t connected = CURL_SOCKET_BAD;
  curl_easy_getinfo(easy.handle(), CURLINFO_ACTIVESOCKET, &connected);
  Fd socket(::fcntl(connected, F_DUPFD_CLOEXEC, 0));
  if (!socket) co_return disk_error(errno, "keep the connection to", authority.authority());
  co_return socket;
}

}  // namespace mm
