#include "server/routes/registry/registry.h"

#include <fmt/format.h>

#include "common/text.h"
#include "server/policy/client_fields.h"
#include "server/protocols/oci/manifest.h"
#include "server/protocols/oci/names.h"
#include "server/routes/driver/document.h"
#include "server/routes/registry/login.h"
#include "server/routes/registry/tickets.h"
#include "server/routes/replies/recorder.h"
#include "server/store/blob_refs.h"

namespace mm::registry {
namespace {

using Kind = oci::Name::Kind;

// The store may have the bytes from a bundle or another protocol, so the fields come from the
// bytes.
Task<Result<driver::StoredDocument>> read_manifest(const Services& services, const Request& request,
                                                   const Target& target) {
  Result<driver::StoredDocument> document =
      co_await driver::read_document(services, request, target, driver::any_body());
  if (!document) co_return document;
  const Result<oci::Manifest> manifest = oci::Manifest::parse(document->body);
  if (!manifest) co_return manifest.error();
  const std::string digest = oci::digest_text(document->sha256.emplace(Sha256::of(document->body)));
  if (!manifest->media_type.empty()) document->fields.set("Content-Type", manifest->media_type);
  document->fields.set("Docker-Content-Digest", digest);
  document->fields.set("ETag", fmt::format("\"{}\"", digest));
  co_return document;
}

Task<> answer_with(RequestContext& context, driver::StoredDocument& document) {
  context.outcome = document.outcome;
  context.sha256 = document.sha256;
  return driver::send_document(context.client, document);
}

// All clients share one copy of a tag, since registries count each GET. Only a client that does not
// accept its type gets a copy of its own.
Task<Result<void>> serve_manifest(const RoutedRequest& routed, Target target) {
  RequestContext& context = routed.context;
  const std::string accept = specific_accept(context.request.headers);
  Request any_type = context.request;
  any_type.headers.remove("Accept");
  Result<driver::StoredDocument> document =
      co_await read_manifest(routed.services, any_type, target);
  if (document && target.ttl != forever && !accept.empty() &&
      accept.find(document->fields.get("Content-Type")) == npos) {
    target.scope = "accept:" + Sha256::of(accept).hex() + target.scope;
    target.is_variant = true;
    document = co_await read_manifest(routed.services, context.request, target);
    const ReplyKey key{.url = routed.url};
    if (document && routed.services.recorder != nullptr)
      routed.services.recorder->note_served(key, accept);
  }
  if (!document) co_return document.error();
  co_await answer_with(context, *document);
  co_return Result<void>();
}

Task<Result<void>> serve_listing(const RoutedRequest& routed, const Target& target) {
  RequestContext& context = routed.context;
  Result<driver::StoredDocument> document =
      co_await driver::read_document(routed.services, context.request, target, driver::any_body());
  if (!document) co_return document.error();
  document->fields = with_links_through(routed.forwarding().prefix, routed.url, document->fields);
  co_await answer_with(context, *document);
  co_return Result<void>();
}

// Whether upstream has given these bytes under any URL of the repository. Blocks.
bool is_known_in(Store& store, const oci::Name& name, const Sha256& digest) {
  const auto places = store.catalog().read(blob_refs::provenance, digest);
  return places && std::ranges::any_of(*places, [&](const blob_refs::Provenance& place) {
           return place.key.starts_with(name.repository + "/manifests/");
         });
}

// Ollama downloads a blob from its Location, without a login, and fails if there is none.
std::string blob_fields(const RoutedRequest& routed, const oci::Name& name) {
  const Request& request = routed.context.request;
  std::string location =
      "./" + request.target.substr(cut(request.target, '?').first.rfind('/') + 1);
  if (const std::string_view login = request.headers.get("Authorization");
      !login.empty() && request.headers.get("User-Agent").starts_with("ollama/"))
    location += fmt::format("{}{}{}", location.find('?') == npos ? '?' : '&', ticket_parameter,
                            ticket_for(login, routed.services.secrets));
  return Headers{{"Docker-Content-Digest", name.reference}, {"Location", location}}.wire();
}

Task<Result<void>> serve_download(const RoutedRequest& routed, const oci::Name& name) {
  RequestContext& context = routed.context;
  Target target = routed.target();
  target.may_pass = false;
  routed.keep_current(target);
  // A client that pushes asks by HEAD what it need not upload.
  target.must_exist =
      context.request.is_head() && !target.is_frozen() && !routed.services.settings.offline;
  if (const std::optional<Sha256> digest = name.digest();
      digest && target.must_exist && name.kind == Kind::manifest) {
    const bool is_known =
        co_await routed.services.disk.run(is_known_in, routed.services.store, name, *digest);
    target.must_exist = !is_known;
  }
  if (name.kind == Kind::manifest) co_return co_await serve_manifest(routed, target);
  if (name.kind == Kind::listing && routed.entry_point != EntryPoint::proxy)
    co_return co_await serve_listing(routed, target);
  if (name.kind == Kind::blob) context.more_fields = blob_fields(routed, name);
  co_return co_await routed.services.mirror.serve(context, target);
}

}  // namespace

bool is_registry_request(const RoutedRequest& routed) {
  const std::optional<oci::Name> name = oci::Name::parse(routed.url);
  if (!name || name->kind == Kind::upload) return false;
  if (name->kind == Kind::token) return true;
  const Rule* rule = routed.routing.rule;
  if (!routed.context.request.only_reads() || (rule != nullptr && rule->action == Action::pass))
    return false;
  if (name->kind == Kind::manifest && !name->digest() && !oci::is_usual_registry(routed.url))
    return oci::names_manifest_type(routed.context.request.headers.get("Accept")) ||
           routed.map.has_prefix(name->repository + "/blobs/");
  return name->kind != Kind::ping || routed.routing.mapping == nullptr;
}

Task<Result<void>> serve(RoutedRequest& routed) {
  const oci::Name name = oci::Name::parse(routed.url).value_or(oci::Name());
  if (name.kind == Kind::ping) co_return co_await serve_ping(routed);
  if (name.kind == Kind::token) co_return co_await serve_token(routed);
  // What no rule names is mirrored too, since the client's ticket is of no use upstream.
  if (routed.routing.disposition == Routing::Disposition::refuse) co_return declined();
  Result<void> served = co_await serve_download(routed, name);
  if (served) co_return served;
  const std::string key = routed.target().key;
  Error refusal = co_await routed.with_challenge(served.error(), key);
  // Ollama signs the URL of the token service, so it must be sent to the registry's own.
  if ((refusal.upstream_status != 401 && refusal.code != Errc::unauthorized) ||
      routed.context.request.headers.get("User-Agent").starts_with("ollama/"))
    co_return served;
  refusal.headers = challenge(routed).headers;
  co_return refusal;
}

}  // namespace mm::registry
