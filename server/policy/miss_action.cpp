#include "server/policy/miss_action.h"

namespace mm {

// Offline, a file with no copy is still fetched, since the bucket may have it by its hash.
MissAction next_action(Copy copy, Freshness freshness, Wanted wanted, Network network) {
  if (copy == Copy::anonymous_only) return MissAction::use_credentials;
  if (copy == Copy::none)
    return wanted == Wanted::head ? MissAction::ask_for_head : MissAction::fetch;
  if (freshness == Freshness::stale && network == Network::online) return MissAction::revalidate;
  return copy == Copy::in_bucket && wanted == Wanted::body ? MissAction::restore : MissAction::send;
}

}  // namespace mm
