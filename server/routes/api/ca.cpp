// The CA that interception signs with.

#include "server/routes/api/call.h"
#include "server/routes/trust.h"

namespace mm::api {
namespace {

Result<Response> describe_ca(const Call& call) {
  const Trust& trust = call.services.trust;
  return json_response({{"expires_at", iso_date(trust.expires())}, {"roots", trust.roots()}});
}

Result<Response> rotate_ca(const Call& call) {
  Trust& trust = call.services.trust;
  MM_TRY(trust.rotate());
  // The rotation has happened, whether or not it can be listed.
  std::ignore = call.services.store.note_event(
      EventKind::ca_rotated, "", "the new CA expires on " + iso_date(trust.expires()));
  return describe_ca(call);
}

}  // namespace

Routes ca_routes() {
  return {{"GET", "/ca", on_worker<describe_ca>},
          {"POST", "/ca/rotate", on_worker<rotate_ca>, Sharing::changes}};
}

}  // namespace mm::api
