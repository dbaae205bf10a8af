#pragma once

#include "server/protocols/protocol.h"

namespace mm::s3 {

// Whether a request has an S3 signature, in its fields or in its URL.
bool has_signed_fields(const Headers& request);
bool is_presigned(const Url& url);
// Whether the request comes from one of AWS's libraries.
bool is_from_sdk(const Headers& request);

// A key may have "." or ".." between its slashes, which a URL takes for a step to another key.
bool has_dot_segment(std::string_view request_target);
// The URL without a signature, and without the name of the operation that some libraries add.
Url object_url(const Url& url);

// What a lock may hold of an error that was sent to a caller with credentials.
std::string bare_error(std::string_view body);

// Amazon S3, and the listings of any server that imitates it.
class S3 final : public Protocol {
 public:
  [[nodiscard]] bool serves(const Url& url) const override;
  [[nodiscard]] bool is_immutable(const Url& url) const override;
  [[nodiscard]] bool is_call(const Url& url) const override;
  [[nodiscard]] std::optional<Document> error_document(const Url& url, int status,
                                                       std::string_view message) const override;
  [[nodiscard]] Locking locking_of(const Url& url) const override {
    return is_call(url) ? Locking::as_reply : Locking::by_hash;
  }
};

const S3& adapter();

}  // namespace mm::s3
