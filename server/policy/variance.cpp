#include "server/policy/variance.h"

#include <algorithm>

#include "common/text.h"
#include "server/policy/secrets.h"

namespace mm {
namespace {

bool says_it_varies(const Headers& fields) {
  const auto is_private = [](std::string_view directive) { return iequals(directive, "private"); };
  const auto is_credential = [](std::string_view name) {
    return name == "*" || !credentials_in({{std::string(name), "any"}}).empty();
  };
  return std::ranges::any_of(fields.list("Cache-Control"), is_private) ||
         std::ranges::any_of(fields.list("Vary"), is_credential);
}

}  // namespace

Headers with_variance(Headers kept, const UpstreamResponse& answer) {
  if (says_it_varies(answer.head.headers) || std::ranges::any_of(answer.redirects, says_it_varies))
    kept.set("Vary", "Authorization");
  return kept;
}

bool varies_by_caller(const Headers& kept) { return kept.has("Vary"); }

}  // namespace mm
