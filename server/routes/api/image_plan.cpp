#include <set>

#include "server/policy/credentials.h"
#include "server/routes/api/acceptance.h"
#include "server/routes/api/pins.h"
#include "server/routes/api/subject.h"
#include "server/routes/driver/document.h"

namespace mm::api {
namespace {

Task<Result<oci::Manifest>> read_manifest(const Services& services, const oci::Name& image,
                                          const Sha256& digest) {
  const Url url = image.beside("manifests", digest);
  const Target target = target_of(url, Routing(), services.secrets);
  const Request request{.headers = own_credentials(url, services.settings.upstream)};
  const Result<driver::StoredDocument> document =
      co_await driver::read_document(services, request, target, driver::any_body());
  co_return document ? oci::Manifest::parse(document->body) : document.error();
}

// Those of an index's members that jobs have pulled.
std::set<std::string> platforms_in_use(const Manifests& pinned) {
  std::set<std::string> platforms;
  for (const auto& [digest, manifest] : pinned) {
    for (const oci::Descriptor& member : manifest.manifests) {
      if (pinned.contains(member.digest)) platforms.insert(member.platform);
    }
  }
  return platforms;
}

using Parts = std::map<std::string, Mapping>;  // By URL.

// With no platforms, an index leads to all of its members.
Task<Result<Parts>> parts_of(const Services& services, const oci::Name& image, const Sha256& root,
                             const std::set<std::string>& platforms) {
  Parts parts;
  for (std::vector<Sha256> unread = {root}; !unread.empty();) {
    const Sha256 digest = unread.back();
    unread.pop_back();
    const Result<oci::Manifest> manifest = co_await read_manifest(services, image, digest);
    if (!manifest) co_return manifest.error();
    for (const oci::Descriptor& blob : manifest->blobs)
      parts.emplace(image.beside("blobs", blob.digest).str(), pin_of(image, "blobs", blob));
    for (const oci::Descriptor& member : manifest->manifests) {
      const Mapping pin = pin_of(image, "manifests", member);
      if ((platforms.empty() || platforms.contains(member.platform)) &&
          parts.emplace(pin.url.str(), pin).second)
        unread.push_back(member.digest);
    }
  }
  co_return parts;
}

}  // namespace

Task<Result<AcceptPlan>> plan_image(const Services& services, const AcceptRequest& request) {
  Result<AcceptPlan> plan = co_await plan_set(services, request);
  if (!plan || !plan->moves.front().is_change()) co_return plan;
  const oci::Name image = oci::Name::parse(request.subject.url).value_or(oci::Name());
  const Mappings neighbours = neighbours_of(request);
  const std::vector<Sha256> digests = manifests_beside(request.subject.url, neighbours);
  Manifests pinned;
  for (const Sha256& digest : digests) {
    const Result<oci::Manifest> manifest = co_await read_manifest(services, image, digest);
    if (manifest) pinned.emplace(digest, *manifest);
  }
  const Sha256 root = plan->moves.front().after.sha256.value_or(Sha256());
  const std::set<std::string> platforms = platforms_in_use(pinned);
  const Result<Parts> parts = co_await parts_of(services, image, root, platforms);
  if (!parts) co_return as_rejection(parts.error());

  Dependents dependents{dependents_of(request.subject, pinned, neighbours)};
  std::erase_if(dependents.removed, [&](const Url& url) { return parts->contains(url.str()); });
  for (const auto& [url, pin] : *parts) {
    if (!request.neighbours.contains(url)) dependents.added.push_back(pin);
  }
  add_to_plan(dependents, request, *plan);
  co_return plan;
}

}  // namespace mm::api
