#pragma once

#include "server/protocols/lfs/batch.h"
#include "server/protocols/protocol.h"

namespace mm::lfs {

// The mirror makes up a URL for each object: ENDPOINT/objects/sha256:OID?size=SIZE. `url` is any
// under ENDPOINT/objects/.
Url url_of(const Url& url, const Object& object);
std::optional<Object> object_at(const Url& url);
bool is_batch(const Url& url);

// Starts the URL of each object that a git repository has at its usual endpoint.
std::string objects_prefix(std::string_view repository);

// Asks for a link in a batch of one.
class LinkRequest final : public Handshake {
 public:
  [[nodiscard]] std::string scope_of(const Url& url) const override { return url.str(); }
  [[nodiscard]] std::optional<Message> request_for(const Url& url,
                                                   const UpstreamResponse* refusal) const override;
  [[nodiscard]] Result<Grant> grant_in(const Url& url, const UpstreamResponse& answer,
                                       std::string_view body) const override;
  [[nodiscard]] Message download(const Url& /*url*/, const Grant* grant) const override {
    return {grant->url, grant->fields};
  }
};

// Git LFS.
class Lfs final : public Protocol {
 public:
  [[nodiscard]] bool serves(const Url& url) const override;
  [[nodiscard]] bool is_immutable(const Url& url) const override {
    return object_at(url).has_value();
  }
  [[nodiscard]] bool is_call(const Url& url) const override {
    return !is_immutable(url) && !is_batch(url);
  }
  [[nodiscard]] Headers kept_headers(const Url& /*url*/,
                                     const UpstreamResponse& /*answer*/) const override {
    return {};
  }
  [[nodiscard]] std::optional<Checksum> checksum(const UpstreamResponse& answer) const override;
  [[nodiscard]] bool vouches_for_content() const override { return true; }
  [[nodiscard]] std::optional<Sha256> digest_in(const Url& url) const override;
  [[nodiscard]] bool reads_by_post(const Url& url) const override { return is_batch(url); }
  [[nodiscard]] const Handshake* handshake(const Url& url) const override {
    return is_immutable(url) ? &links_ : nullptr;
  }
  [[nodiscard]] std::optional<Document> error_document(const Url& url, int status,
                                                       std::string_view message) const override;
  [[nodiscard]] std::vector<std::string> covering_prefixes(const Url& url) const override;

 private:
  LinkRequest links_;
};

}  // namespace mm::lfs
