#include "server/routes/objects/objects.h"

#include "common/query.h"
#include "common/text.h"
#include "server/policy/client_fields.h"
#include "server/protocols/s3/s3.h"
#include "server/routes/objects/assembly.h"
#include "server/routes/objects/signed_read.h"
#include "server/routes/replies/recorder.h"

namespace mm::objects {
namespace {

bool is_signed(const RoutedRequest& routed) {
  return s3::has_signed_fields(routed.context.request.headers) || s3::is_presigned(routed.url);
}

// A listing changes with each write to its bucket, so only a lock holds one.
bool is_held(const RoutedRequest& routed, const Routing& routing, const Url& url) {
  if (routing.disposition == Routing::Disposition::refuse ||
      (routing.rule != nullptr && routing.rule->action == Action::pass))
    return false;
  if (routing.mapping != nullptr || routed.services.recorder != nullptr) return true;
  return routing.disposition == Routing::Disposition::mirror && !s3::adapter().is_call(url);
}

Request without_signature(const Request& request) {
  Request plain = request;
  plain.headers.remove("Authorization");
  for (const Header& field : unknown_fields(request.headers)) plain.headers.remove(field.name);
  return plain;
}

// A part is no file, and its number does not say which range of the object it is.
Task<Result<void>> pass_part(const RoutedRequest& routed, const Url& url) {
  if (Recorder* recorder = routed.services.recorder)
    recorder->add_gap({.url = url}, "it is read by part number",
                      "have the job read it whole or in ranges");
  routed.context.is_listed = false;
  return routed.pass();
}

Task<Result<void>> serve_public(const RoutedRequest& routed, Target target) {
  const Request request = without_signature(routed.context.request);
  routed.keep_current(target);
  // Jobs ask a bucket whether an object exists.
  target.heeds_refusal = true;
  // An S3 library seeks with open ranges, and names the ETag when it resumes.
  target.trusts_ranges = !target.is_frozen() && s3::is_from_sdk(request.headers);
  // The ranges of one download name their version.
  if (request.headers.has("If-Match")) {
    const std::shared_ptr<const OpenEntry> stored = co_await routed.stored_copy(target);
    if (stored && stored->entry.version.description.etag == request.headers.get("If-Match"))
      target.ttl = forever;
  }
  co_return co_await routed.serve_as(request, target);
}

}  // namespace

bool is_object_request(const RoutedRequest& routed) {
  const Request& request = routed.context.request;
  const Headers& fields = request.headers;
  if (s3::has_dot_segment(request.target))
    return s3::is_from_sdk(fields) || s3::has_signed_fields(fields) || s3::is_presigned(routed.url);
  if (!request.only_reads() || request.has_body) return false;
  const auto is_known_store = [&] { return s3::adapter().serves(routed.url); };
  // Many hosts hand out presigned links to plain files.
  if (s3::is_presigned(routed.url)) {
    return routed.routing.mapping == nullptr &&
           (routed.routing.rule == nullptr || routed.routing.rule->ignore_query.empty()) &&
           (is_known_store() || routed.services.recorder != nullptr ||
            routed.map.find(s3::object_url(routed.url).str()) != nullptr);
  }
  const bool is_mirrored = routed.routing.disposition == Routing::Disposition::mirror;
  return (s3::has_signed_fields(fields) ||
          (s3::is_from_sdk(fields) && (is_mirrored || is_known_store()))) &&
         !fields.has("x-amz-server-side-encryption-customer-key");
}

Task<Result<void>> serve(RoutedRequest& routed) {
  const Services& services = routed.services;
  if (s3::has_dot_segment(routed.context.request.target))
    co_return invalid(R"(the mirror cannot ask for a key that has "." or ".." between slashes)",
                      "rename the object, or add its host to no_proxy");
  const Url url = s3::object_url(routed.url);
  const Routing routing = route(routed.map, routed.mode(), routed.entry_point, true, url);
  if (!is_held(routed, routing, url)) co_return declined();
  if (routing.mapping == nullptr && !query_value(url.query(), "partNumber").empty())
    co_return co_await pass_part(routed, url);
  const Target target = target_of(url, routing, services.secrets);
  routed.context.url = target.key;
  if (services.recorder != nullptr) services.recorder->note_object(url);

  std::shared_ptr<const OpenEntry> copy;
  if (is_signed(routed)) copy = co_await private_copy(services, target);
  if (!copy && !(is_signed(routed) && services.assemblies.has(target.key))) {
    Result<void> served = co_await serve_public(routed, target);
    const bool is_refused = !served && served.error().upstream_status >= 300 &&
                            served.error().upstream_status < 500 &&
                            routed.context.client.status() == 0;
    if (!is_refused) co_return served;
    // The client acts on the details of upstream's error, such as the bucket's region.
    if (!is_signed(routed)) co_return target.is_frozen() ? served : declined();
  }
  co_return co_await serve_signed(routed, target, std::move(copy));
}

}  // namespace mm::objects
