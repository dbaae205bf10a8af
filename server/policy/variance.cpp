#include "server/policy/variance.h"

#include <fmt/ranges.h>
#include <algorithm>
#include <set>

#include "common/sha256.h"
#include "common/text.h"
#include "server/policy/client_fields.h"
#include "server/policy/secrets.h"
#include "server/protocols/adapters.h"

namespace mm {
namespace {

constexpr std::size_t most_vary_names = 32;

bool is_credential_field(std::string_view name) {
  return name == "*" || !credentials_in({{std::string(name), "any"}}).empty();
}

// The names in Vary that can matter to the mirror.
void add_vary_names(const Headers& fields, bool is_immutable, std::set<std::string>& names) {
  if (fields.lists("Cache-Control", "private")) names.insert("authorization");
  for (const std::string_view name : fields.list("Vary")) {
    const Headers field{{std::string(name), "any"}};
    if (is_credential_field(name)) {
      names.insert("authorization");
    } else if (!is_immutable && names.size() < most_vary_names &&
               !(forwarded_fields(field).empty() && unknown_fields(field).empty())) {
      names.insert(lower(name));
    }
  }
}

}  // namespace

Headers with_variance(Headers kept, const UpstreamResponse& answer) {
  const bool is_immutable = protocol_for(answer.asked).is_immutable(answer.asked);
  std::set<std::string> names;
  add_vary_names(kept, is_immutable, names);
  add_vary_names(answer.head.headers, is_immutable, names);
  for (const Headers& redirect : answer.redirects) add_vary_names(redirect, is_immutable, names);
  // Many hosts choose by Accept and do not say so.
  if (!is_immutable && !specific_accept(answer.forwarded).empty()) names.insert("accept");
  if (names.empty()) return kept;

  kept.set("Vary", fmt::format("{}", fmt::join(names, ", ")));
  if (const std::string variant = variant_of(kept, answer.forwarded); !variant.empty())
    kept.set(variant_field, variant);
  return kept;
}

bool varies_on(const Headers& kept, const Headers& withheld) {
  return std::ranges::any_of(withheld, [&](const Header& field) {
    return kept.lists(
        "Vary", is_credential_field(field.name) ? "Authorization" : std::string_view(field.name));
  });
}

std::string variant_of(const Headers& kept, const Headers& forwarded) {
  Headers choosing;
  for (const std::string_view name : {"Accept", "User-Agent", "Referer"}) {
    if (kept.lists("Vary", name)) choosing.add(name, forwarded.get(name));
  }
  return choosing.empty() ? "" : Sha256::of(choosing.wire()).hex().substr(0, 16);
}

bool is_other_variant(const Headers& kept, const Headers& request) {
  return kept.has(variant_field) &&
         kept.get(variant_field) != variant_of(kept, forwarded_fields(request));
}

}  // namespace mm
