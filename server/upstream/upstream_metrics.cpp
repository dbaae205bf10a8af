#include "server/upstream/upstream_metrics.h"

#include "server/metrics/metrics.h"

namespace mm::upstream_metrics {
namespace {

metrics::Counters requests("upstream_requests_total", "Requests and tunnels to upstream.",
                           {"host"});
metrics::Counters errors("upstream_errors_total",
                         "Upstream's failures, also those that a retry made good.",
                         {"host", "reason"});
metrics::Counter received_bytes("upstream_received_bytes_total",
                                "Body bytes from upstream, outside blind tunnels.");

std::string_view reason_for(Errc code) {
  switch (code) {
    case Errc::dns: return "dns";
    case Errc::unreachable: return "connect";
    case Errc::tls: return "tls";
    case Errc::timeout: return "timeout";
    case Errc::broken_off: return "broken_off";
    case Errc::protocol: return "protocol";
    case Errc::rate_limited: return "rate_limited";
    case Errc::upstream_failed: return "server_error";
    case Errc::wrong_bytes:
    case Errc::wrong_content: return "wrong_bytes";
    default: return "";
  }
}

}  // namespace

void request(const Url& url) { requests.add({url.host()}); }

void received(std::size_t bytes) { received_bytes.add(bytes); }

void answer(const Url& url, int status) {
  if (status == 429) failure(url, Errc::rate_limited);
  if (status >= 500) failure(url, Errc::upstream_failed);
}

void failure(const Url& url, Errc code) {
  const std::string_view reason = reason_for(code);
  if (!reason.empty()) errors.add({url.host(), reason});
}

}  // namespace mm::upstream_metrics
