#pragma once

#include "server/protocols/handshake.h"

namespace mm::oci {

// The token service that a Bearer challenge names, with the challenge's service in its query.
std::optional<Url> token_service_in(const UpstreamResponse& refusal);

// A registry refuses a request, and names a service that gives a token for one repository.
class TokenExchange final : public Handshake {
 public:
  [[nodiscard]] std::string scope_of(const Url& url) const override;
  [[nodiscard]] std::optional<Message> request_for(const Url& url,
                                                   const UpstreamResponse* refusal) const override;
  [[nodiscard]] Result<Grant> grant_in(const Url& url, const UpstreamResponse& answer,
                                       std::string_view body) const override;
  [[nodiscard]] Message download(const Url& url, const Grant* grant) const override;
  [[nodiscard]] bool revalidates_by_head() const override { return true; }
};

}  // namespace mm::oci
