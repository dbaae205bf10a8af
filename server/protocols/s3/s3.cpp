#include "server/protocols/s3/s3.h"

#include <fmt/format.h>
#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "common/query.h"
#include "common/text.h"

namespace mm::s3 {
namespace {

bool has_s3_label(std::string_view host) {
  return host.starts_with("s3.") || host.starts_with("s3-");
}

bool has_bucket_label(std::string_view host) {
  return host.find(".s3.") != npos || host.find(".s3-") != npos;
}

// "s3.REGION.amazonaws.com" and the like, with or without a bucket before it.
bool is_s3_host(std::string_view host) {
  return host.ends_with(".amazonaws.com") && host.find(".s3-website") == npos &&
         (has_s3_label(host) || has_bucket_label(host));
}

bool is_signature_parameter(std::string_view name) {
  return istarts_with(name, "X-Amz-") || name == "AWSAccessKeyId" || name == "Signature" ||
         name == "Expires";
}

bool chooses_operation(std::string_view parameter) {
  const std::string_view name = cut(parameter, '=').first;
  return name != "versionId" && name != "x-id" && !name.starts_with("response-") &&
         !is_signature_parameter(name);
}

std::string error_xml(std::string_view code, std::string message) {
  boost::replace_all(message, "&", "&amp;");
  boost::replace_all(message, "<", "&lt;");
  boost::replace_all(message, ">", "&gt;");
  return fmt::format("<Error><Code>{}</Code><Message>{}</Message></Error>", code, message);
}

std::string_view s3_code_of(int status) {
  switch (status) {
    case 403: return "AccessDenied";
    case 404: return "NoSuchKey";
    case 412: return "PreconditionFailed";
    case 416: return "InvalidRange";
    default: return "MirrorError";
  }
}

}  // namespace

bool has_signed_fields(const Headers& request) {
  const std::string_view proof = request.get("Authorization");
  return proof.starts_with("AWS ") || proof.find("/s3/aws4_request") != npos;
}

bool is_presigned(const Url& url) {
  if (url.query().find("Signature=") == npos) return false;
  return query_value(url.query(), "X-Amz-Credential").ends_with("/s3/aws4_request") ||
         !query_value(url.query(), "AWSAccessKeyId").empty();
}

bool is_from_sdk(const Headers& request) {
  const std::string_view agent = request.get("User-Agent");
  return request.has("amz-sdk-invocation-id") || agent.starts_with("aws-") ||
         agent.find("otocore/") != npos;
}

bool has_dot_segment(std::string_view request_target) {
  const std::string path = std::string(cut(request_target, '?').first) + "/";
  return path.find("/./") != npos || path.find("/../") != npos;
}

Url object_url(const Url& url) {
  const Url plain = url.without_parameters([](std::string_view name) { return name == "x-id"; });
  return is_presigned(url) ? plain.without_parameters(is_signature_parameter) : plain;
}

std::string bare_error(std::string_view body) {
  constexpr std::string_view tag = "<Code>";
  const std::size_t at = body.find(tag);
  return at == npos ? ""
                    : error_xml(printable(cut(body.substr(at + tag.size(), 100), '<').first), "");
}

bool S3::serves(const Url& url) const {
  return is_s3_host(url.host()) || url.query().find("list-type=2") != npos;
}

// An object that was written without versioning has the version "null", and can be replaced.
bool S3::is_immutable(const Url& url) const {
  const std::string version = url.query().empty() ? "" : query_value(url.query(), "versionId");
  return !version.empty() && version != "null" && !is_call(url);
}

bool S3::is_call(const Url& url) const {
  const std::size_t segments_before_key =
      has_s3_label(url.host()) && !has_bucket_label(url.host()) ? 1 : 0;
  return split(url.path(), '/').size() <= segments_before_key ||
         std::ranges::any_of(split(url.query(), '&'), chooses_operation);
}

std::optional<Document> S3::error_document(const Url& /*url*/, int status,
                                           std::string_view message) const {
  return Document{status,
                  {{"Content-Type", "application/xml"}},
                  error_xml(s3_code_of(status), std::string(message))};
}

const S3& adapter() {
  static const S3 s3;
  return s3;
}

}  // namespace mm::s3
