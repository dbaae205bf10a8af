// The CA that interception signs with.

#include "server/routes/api/call.h"

namespace mm::api {
namespace {

Result<Response> describe_ca(const Call& call) {
  const CaControl& ca_control = call.services.ca_control;
  return json_response(
      {{"expires_at", iso_date(ca_control.expires())}, {"roots", ca_control.roots()}});
}

Result<Response> rotate_ca(const Call& call) {
  CaControl& ca_control = call.services.ca_control;
  MM_TRY(ca_control.rotate());
  // The rotation has happened, even if its event cannot be recorded.
  std::ignore = call.services.store.note_event(
      EventKind::ca_rotated, "", "the new CA expires on " + iso_date(ca_control.expires()));
  return describe_ca(call);
}

}  // namespace

Routes ca_routes() {
  return {{"GET", "/ca", on_worker<describe_ca>},
          {"POST", "/ca/rotate", on_worker<rotate_ca>, Sharing::changes}};
}

}  // namespace mm::api
