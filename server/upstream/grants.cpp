#include "server/upstream/grants.h"

namespace mm {
namespace {

constexpr std::size_t most_grants = 10'000;

Sha256 grant_key(std::string_view scope, const Headers& credentials) {
  return Sha256::of(credentials.wire().append(scope));
}

}  // namespace

std::optional<Grant> Grants::find(std::string_view scope, const Headers& credentials) const {
  const Sha256 key = grant_key(scope, credentials);
  const std::scoped_lock lock(mutex_);
  const auto found = grants_.find(key);
  return found != grants_.end() && now() < found->second.expiry ? std::optional(found->second.grant)
                                                                : std::nullopt;
}

void Grants::put(std::string_view scope, const Headers& credentials, const Grant& grant) {
  const Sha256 key = grant_key(scope, credentials);
  const std::scoped_lock lock(mutex_);
  if (grants_.size() >= most_grants) grants_.clear();
  grants_.insert_or_assign(key, Held{grant, now() + grant.lifetime});
}

}  // namespace mm
