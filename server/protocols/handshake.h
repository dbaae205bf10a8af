#pragma once

#include <optional>
#include <string>

#include "common/clock.h"
#include "common/result.h"
#include "server/protocols/upstream_response.h"

namespace mm {

// A request as an adapter describes it. It is a POST if it has a body.
struct Message {
  Url url;
  Headers fields;
  std::string body;
};

// What upstream gives for a while, and a download then needs: a token, a signed link or an
// endpoint.
struct Grant {
  Url url;
  Headers fields;
  Duration lifetime{};
  std::string capabilities;
};

// How to download a file where a plain GET of its URL does not do. upstream/source runs these steps
// for each attempt, and adds the caller's credentials.
class Handshake {
 public:
  virtual ~Handshake() = default;

  // URLs with the same scope share a grant.
  [[nodiscard]] virtual std::string scope_of(const Url& url) const = 0;
  // The request for a grant. `refusal` is null unless the download has been tried. Empty if no
  // grant is needed yet, or none can be had.
  [[nodiscard]] virtual std::optional<Message> request_for(
      const Url& url, const UpstreamResponse* refusal) const = 0;
  // Reads the successful response to that request.
  [[nodiscard]] virtual Result<Grant> grant_in(const Url& url, const UpstreamResponse& answer,
                                               std::string_view body) const = 0;
  // `grant` is null only while request_for() is empty.
  [[nodiscard]] virtual Message download(const Url& url, const Grant* grant) const = 0;
  // Whether a stored copy is confirmed with HEAD, because the host counts each GET.
  [[nodiscard]] virtual bool revalidates_by_head() const { return false; }
};

}  // namespace mm
