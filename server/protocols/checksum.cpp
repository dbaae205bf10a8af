#include "server/protocols/checksum.h"

#include "common/encoding.h"
#include "common/text.h"

namespace mm {
namespace {

class Strongest {
 public:
  // A value of the wrong length, such as S3's checksum of checksums, is no hash of the file.
  void consider(Algorithm algorithm, std::string_view value) {
    value = trim(cut(value, ';').first, "\": ");
    const std::size_t size = digest_size(algorithm);
    const std::optional<std::string> digest =
        value.size() == 2 * size ? from_hex(value) : from_base64(value);
    if (!digest || digest->size() != size) return;
    if (!best_ || best_->algorithm < algorithm) best_ = Checksum{algorithm, *digest};
  }

  // "sha-256=:…:, md5=…"
  void consider_list(const Headers& headers, std::string_view field) {
    for (const std::string_view member : headers.list(field)) {
      const auto [name, value] = cut(member, '=');
      if (iequals(name, "sha-256")) consider(Algorithm::sha256, value);
      if (iequals(name, "sha-512")) consider(Algorithm::sha512, value);
      if (iequals(name, "sha")) consider(Algorithm::sha1, value);
      if (iequals(name, "md5")) consider(Algorithm::md5, value);
    }
  }

  [[nodiscard]] const std::optional<Checksum>& best() const { return best_; }

 private:
  std::optional<Checksum> best_;
};

std::string_view coding(const Headers& headers, std::string_view field) {
  return iequals(headers.get(field), "identity") ? "" : headers.get(field);
}

// These fields hash the file as upstream stores it, whatever its encoding in transit.
void consider_stored(Strongest& found, const Headers& headers) {
  found.consider(Algorithm::sha256, headers.get("X-Linked-ETag"));
  found.consider(Algorithm::sha256, headers.get("X-Checksum-Sha256"));
  found.consider(Algorithm::sha512, headers.get("X-Checksum-Sha512"));
  found.consider(Algorithm::sha1, headers.get("X-Checksum-Sha1"));
  found.consider(Algorithm::md5, headers.get("X-Checksum-Md5"));
}

}  // namespace

std::optional<Checksum> announced_checksum(const UpstreamResponse& answer) {
  const Headers& headers = answer.head.headers;
  const std::string_view sent_as = coding(headers, "Content-Encoding");
  Strongest found;
  found.consider_list(headers, "Repr-Digest");
  found.consider_list(headers, "Digest");
  if (answer.head.status == 200 && !headers.has("Content-Range")) {
    found.consider_list(headers, "Content-Digest");
    found.consider(Algorithm::md5, headers.get("Content-MD5"));
    if (!iequals(headers.get("x-amz-checksum-type"), "COMPOSITE")) {
      found.consider(Algorithm::sha256, headers.get("x-amz-checksum-sha256"));
      found.consider(Algorithm::sha512, headers.get("x-amz-checksum-sha512"));
      found.consider(Algorithm::sha1, headers.get("x-amz-checksum-sha1"));
      found.consider(Algorithm::md5, headers.get("x-amz-checksum-md5"));
    }
  }
  if (iequals(sent_as, coding(headers, "x-goog-stored-content-encoding"))) {
    found.consider_list(headers, "x-goog-hash");
  }
  if (sent_as.empty()) {
    consider_stored(found, headers);
    for (const Headers& redirect : answer.redirects) consider_stored(found, redirect);
  }
  return found.best();
}

}  // namespace mm
