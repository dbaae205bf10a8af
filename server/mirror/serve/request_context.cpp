#include "server/mirror/serve/request_context.h"

namespace mm {

std::string_view name_of(Outcome outcome) {
  switch (outcome) {
    case Outcome::passed: return "pass";
    case Outcome::tunnelled: return "tunnel";
    case Outcome::intercepted: return "intercept";
    default: return boost::describe::enum_to_string(outcome, "");
  }
}

}  // namespace mm
