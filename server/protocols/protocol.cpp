#include "server/protocols/protocol.h"

#include "common/encoding.h"
#include "common/text.h"

namespace mm {

bool is_object_field(std::string_view name) {
  return iequals(name, "ETag") || iequals(name, "x-amz-version-id") ||
         iequals(name, "x-goog-generation") || iequals(name, "x-ms-blob-type") ||
         istarts_with(name, "x-amz-meta-");
}

// Git's list of refs is only the first step of a conversation.
bool Protocol::is_call(const Url& url) const { return url.query().starts_with("service=git-"); }

Headers Protocol::kept_headers(const Url& url, const UpstreamResponse& answer) const {
  Headers kept;
  if (answer.head.status / 100 != 2) return kept;
  for (const std::string_view name :
       {"Content-Type", "Content-Encoding", "Content-Disposition", "Content-Language"}) {
    const std::string_view value = answer.head.headers.get(name);
    if (!value.empty() && value.size() <= 2048 && !iequals(value, "identity")) {
      kept.add(name, value);
    }
  }
  // An object store's clients send back the ETag that they found in a listing.
  const Headers& fields = answer.head.headers;
  const bool is_object = fields.has("x-amz-request-id") || fields.has("x-ms-blob-type") ||
                         fields.has("x-goog-generation");
  for (const Header& field : fields) {
    const bool is_own =
        answer.redirects.empty() && answer.asked == url && !field.value.starts_with("W/");
    if (is_object && is_own && is_object_field(field.name)) kept.add(field.name, field.value);
  }
  // The client does not see the redirect from which it would have taken the file's name.
  if (answer.redirects.empty() || answer.asked != url || kept.has("Content-Disposition"))
    return kept;
  const std::string name = percent_decode(answer.url.last_segment());
  if (name.find('.') != npos && name.size() < 256 && name.find_first_of("\"\\/") == npos &&
      answer.url.last_segment() != url.last_segment())
    kept.add("Content-Disposition", "inline; filename=\"" + name + "\"");
  return kept;
}

std::optional<Checksum> Protocol::checksum(const UpstreamResponse& answer) const {
  return announced_checksum(answer);
}

std::optional<Announcement> Protocol::announcement(const UpstreamResponse& /*redirect*/) const {
  return std::nullopt;
}

bool Protocol::is_lasting_absence(const Url& /*url*/, const UpstreamResponse& /*answer*/) const {
  return false;
}

std::optional<Url> Protocol::permanent_url(const Url& url, const Sha256& /*sha256*/,
                                           const Headers& kept) const {
  const std::string_view version = kept.get("x-amz-version-id");
  if (version.empty() || version == "null" || !url.query().empty()) return std::nullopt;
  const Result<Url> versioned =
      Url::parse(url.spelling() + "?versionId=" + percent_encode(version));
  return versioned ? std::optional(*versioned) : std::nullopt;
}

}  // namespace mm
