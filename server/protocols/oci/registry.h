#pragma once

#include "server/protocols/oci/tokens.h"
#include "server/protocols/protocol.h"

namespace mm::oci {

// The OCI distribution API, which Ollama's registry speaks too.
class Registry final : public Protocol {
 public:
  [[nodiscard]] bool serves(const Url& url) const override;
  [[nodiscard]] bool is_immutable(const Url& url) const override {
    return digest_in(url).has_value();
  }
  [[nodiscard]] bool is_call(const Url& url) const override;
  [[nodiscard]] Url without_ticket(Url url) const override;
  [[nodiscard]] Headers kept_headers(const Url& url, const UpstreamResponse& answer) const override;
  [[nodiscard]] std::optional<Checksum> checksum(const UpstreamResponse& answer) const override;
  [[nodiscard]] bool vouches_for_content() const override { return true; }
  [[nodiscard]] std::optional<Sha256> digest_in(const Url& url) const override;
  [[nodiscard]] const Handshake* handshake(const Url& url) const override;
  [[nodiscard]] std::unique_ptr<BodyCheck> body_check(const Url& url,
                                                      const Headers& kept) const override;
  [[nodiscard]] std::optional<Document> error_document(const Url& url, int status,
                                                       std::string_view message) const override;
  [[nodiscard]] Locking locking_of(const Url& url) const override;
  [[nodiscard]] std::optional<Url> permanent_url(const Url& url, const Sha256& sha256,
                                                 const Headers& kept) const override;
  [[nodiscard]] std::vector<std::string> covering_prefixes(const Url& url) const override;

 private:
  TokenExchange tokens_;
};

}  // namespace mm::oci
