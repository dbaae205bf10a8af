#include "server/protocols/oci/registry.h"

#include <nlohmann/json.hpp>

#include "common/json.h"
#include "common/query.h"
#include "common/text.h"
#include "server/protocols/oci/manifest.h"
#include "server/protocols/oci/names.h"

namespace mm::oci {
namespace {

// Any other URL of a usual registry, such as that of its token service, is passed like an upload.
Name name_in(const Url& url) { return Name::parse(url).value_or(Name{Name::Kind::upload}); }

// Its answer depends on the login, although it may give anonymous clients a token too.
bool is_token_request(const Url& url) {
  if (url.query().find("service=") == npos) return false;
  return query_value(url.query(), "scope").starts_with("repository:") ||
         url.last_segment() == "token";
}

class ManifestCheck final : public BodyCheck {
 public:
  Result<void> add(std::string_view bytes) override {
    text_ += bytes;
    return text_.size() > max_manifest_size ? finish() : Result<void>();
  }
  Result<void> finish() override {
    MM_TRY(Manifest::parse(text_));
    return {};
  }

 private:
  std::string text_;
};

std::string_view error_code_of(Name::Kind kind, int status) {
  switch (status) {
    case 401: return "UNAUTHORIZED";
    case 403: return "DENIED";
    case 404: return kind == Name::Kind::blob ? "BLOB_UNKNOWN" : "MANIFEST_UNKNOWN";
    default: return "UNKNOWN";
  }
}

}  // namespace

bool Registry::serves(const Url& url) const {
  return is_token_request(url) ||
         (url.path().starts_with("/v2/") && (is_usual_registry(url) || Name::parse(url)));
}

bool Registry::is_call(const Url& url) const { return name_in(url).kind == Name::Kind::upload; }

// A client that uses a registry mirror names the registry in ?ns=.
Url Registry::without_ticket(Url url) const {
  if (!name_in(url).is_download()) return url;
  return url.without_parameters([](std::string_view name) { return name == "ns"; });
}

Headers Registry::kept_headers(const Url& url, const UpstreamResponse& answer) const {
  const Name name = name_in(url);
  if (name.kind == Name::Kind::blob) return {};
  Headers kept = Protocol::kept_headers(url, answer);
  for (const std::string_view field : {"Docker-Content-Digest", "Link", "OCI-Filters-Applied"}) {
    if (answer.head.headers.has(field)) kept.add(field, answer.head.headers.get(field));
  }
  return kept;
}

std::optional<Checksum> Registry::checksum(const UpstreamResponse& answer) const {
  const Headers& fields = answer.head.headers;
  std::optional<Sha256> digest = digest_in(answer.asked);
  // The digest of a signed manifest leaves its signatures out.
  if (!digest && name_in(answer.asked).kind == Name::Kind::manifest &&
      !fields.get("Content-Type").ends_with("prettyjws"))
    digest = digest_from(fields.get("Docker-Content-Digest"));
  return digest ? std::optional(Checksum{Algorithm::sha256, std::string(digest->bytes())})
                : std::nullopt;
}

std::optional<Sha256> Registry::digest_in(const Url& url) const { return name_in(url).digest(); }

const Handshake* Registry::handshake(const Url& url) const {
  return name_in(url).is_download() ? &tokens_ : nullptr;
}

// Another host may only happen to have such a path.
std::unique_ptr<BodyCheck> Registry::body_check(const Url& url, const Headers& kept) const {
  const bool is_from_registry = is_usual_registry(url) || kept.has("Docker-Content-Digest") ||
                                names_manifest_type(kept.get("Content-Type"));
  return name_in(url).kind == Name::Kind::manifest && is_from_registry
             ? std::make_unique<ManifestCheck>()
             : nullptr;
}

std::optional<Document> Registry::error_document(const Url& url, int status,
                                                 std::string_view message) const {
  const nlohmann::json error = {{"code", error_code_of(name_in(url).kind, status)},
                                {"message", message}};
  return Document{
      status,
      {{"Content-Type", "application/json"}, {"Docker-Distribution-Api-Version", "registry/2.0"}},
      dump_json({{"errors", nlohmann::json::array({error})}})};
}

Locking Registry::locking_of(const Url& url) const {
  return name_in(url).kind == Name::Kind::listing ? Locking::as_reply : Locking::by_hash;
}

std::optional<Url> Registry::permanent_url(const Url& url, const Sha256& sha256,
                                           const Headers& /*kept*/) const {
  const Name name = name_in(url);
  if (name.kind != Name::Kind::manifest || name.digest()) return std::nullopt;
  return name.beside("manifests", sha256);
}

std::vector<std::string> Registry::covering_prefixes(const Url& url) const {
  const Name name = name_in(url);
  if (name.digest()) return {name.repository + "/manifests/"};
  return {};
}

}  // namespace mm::oci
