#include "server/mirror/serve/request_context.h"

namespace mm {

std::string_view name_of(Outcome outcome) {
  switch (outcome) {
    case Outcome::hit: return "hit";
    case Outcome::stale: return "stale";
    case Outcome::revalidated: return "revalidated";
    case Outcome::miss: return "miss";
    case Outcome::collapsed: return "collapsed";
    case Outcome::relayed: return "relayed";
    case Outcome::restored: return "restored";
    case Outcome::passed: return "pass";
    case Outcome::tunnelled: return "tunnel";
    case Outcome::intercepted: return "intercept";
    case Outcome::local: return "local";
    case Outcome::refused: return "refused";
    case Outcome::failed: break;
  }
  return "failed";
}

}  // namespace mm
