#include <set>

#include "server/policy/credentials.h"
#include "server/routes/api/acceptance.h"
#include "server/routes/api/pins.h"
#include "server/routes/api/subject.h"
#include "server/routes/driver/document.h"

namespace mm::api {
namespace {

using Pins = std::map<std::string, Mapping>;  // By URL.

class ImagePlanner {
 public:
  ImagePlanner(const Services& services, const AcceptRequest& request)
      : services_(services),
        request_(request),
        image_(oci::Name::parse(request.subject.url).value_or(oci::Name())) {}

  Task<Result<void>> follow(const Sha256& before, const Sha256& after, AcceptPlan& plan) {
    Pins old_parts;
    const Result<void> knows_old = co_await add_parts(before, Members::mapped, old_parts);
    Pins kept;
    const Result<void> knows_new = co_await add_parts(after, Members::same_platforms, kept);
    if (!knows_new) co_return as_rejection(knows_new.error());
    for (const auto& [url, pin] : kept) {
      if (!request_.neighbours.contains(url)) plan.added.push_back(pin);
    }

    // A part stays if another tag has it, or if there is no telling.
    Result<void> knows_all = knows_old;
    old_parts.emplace(image_.beside("manifests", before).str(), Mapping());
    for (const Mapping* other : neighbours_of(request_)) {
      const oci::Name name = oci::Name::parse(other->url).value_or(oci::Name());
      if (!knows_all || name.kind != oci::Name::Kind::manifest ||
          name.repository != image_.repository || !other->sha256 ||
          other->url == request_.subject.url || old_parts.contains(other->url.str()))
        continue;
      const Sha256 digest = other->sha256.value_or(Sha256());
      kept.emplace(image_.beside("manifests", digest).str(), Mapping());
      knows_all = co_await add_parts(digest, Members::mapped, kept);
    }
    for (const auto& [url, pin] : old_parts) {
      if (knows_all && !kept.contains(url) && request_.neighbours.contains(url))
        plan.removed.push_back(*request_.neighbours.at(url));
    }
    co_return Result<void>();
  }

 private:
  // Which members of an index count.
  enum class Members : std::uint8_t { mapped, same_platforms };

  Task<Result<oci::Manifest>> read(const Sha256& digest) {
    const Url url = image_.beside("manifests", digest);
    const Target target = target_of(url, Routing(), services_.secrets);
    const Request request{.headers = own_credentials(url, services_.settings.upstream)};
    const Result<driver::StoredDocument> document =
        co_await driver::read_document(services_, request, target, driver::any_body());
    co_return document ? oci::Manifest::parse(document->body) : document.error();
  }

  Task<Result<void>> add_parts(const Sha256& root, Members members, Pins& parts) {
    for (std::vector<Sha256> unread = {root}; !unread.empty();) {
      const Sha256 digest = unread.back();
      unread.pop_back();
      const Result<oci::Manifest> manifest = co_await read(digest);
      if (!manifest) co_return manifest.error();
      for (const oci::Descriptor& blob : manifest->blobs)
        parts.emplace(image_.beside("blobs", blob.digest).str(), pin_of(image_, "blobs", blob));
      for (const oci::Descriptor& member : manifest->manifests) {
        const Mapping pin = pin_of(image_, "manifests", member);
        const bool counts = members == Members::mapped
                                ? request_.neighbours.contains(pin.url.str())
                                : platforms_.empty() || platforms_.contains(member.platform);
        if (!counts || !parts.emplace(pin.url.str(), pin).second) continue;
        if (members == Members::mapped) platforms_.insert(member.platform);
        unread.push_back(member.digest);
      }
    }
    co_return Result<void>();
  }

  const Services& services_;
  const AcceptRequest& request_;
  const oci::Name image_;
  std::set<std::string> platforms_;  // Those that jobs have pulled.
};

}  // namespace

Task<Result<AcceptPlan>> plan_image(const Services& services, const AcceptRequest& request) {
  Result<AcceptPlan> plan = co_await plan_set(services, request);
  if (!plan || !plan->moves.front().is_change()) co_return plan;
  const Sha256 after = plan->moves.front().after.sha256.value_or(Sha256());
  const Sha256 before = Sha256::from_hex(plan->moves.front().previous).value_or(after);
  ImagePlanner planner(services, request);
  const Result<void> followed = co_await planner.follow(before, after, *plan);
  if (!followed) co_return followed.error();
  co_return plan;
}

}  // namespace mm::api
