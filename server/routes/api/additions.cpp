#include "server/routes/api/additions.h"

#include <algorithm>

namespace mm {

Result<Additions::Claim> Additions::claim(const Mapping& mapping) {
  const std::scoped_lock lock(mutex_);
  claims_.remove_if([](const std::weak_ptr<const Mapping>& claim) { return claim.expired(); });
  for (const std::weak_ptr<const Mapping>& weak : claims_) {
    const Claim other = weak.lock();
    if (other && other->url == mapping.url && *other != mapping) {
      return Error{Errc::conflict, "a different mapping of this URL is being added",
                   "look at it once that has ended"};
    }
  }
  Claim claim = std::make_shared<const Mapping>(mapping);
  claims_.push_back(claim);
  return claim;
}

bool Additions::cancel(const Url& url) {
  const std::scoped_lock lock(mutex_);
  return claims_.remove_if([&](const std::weak_ptr<const Mapping>& weak) {
    const Claim claim = weak.lock();
    return claim && claim->url == url;
  }) != 0;
}

bool Additions::is_cancelled(const Claim& claim) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::none_of(
      claims_, [&](const std::weak_ptr<const Mapping>& weak) { return weak.lock() == claim; });
}

void Additions::set_failure(const std::string& key, const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  if (cause.empty()) {
    failures_.erase(key);
  } else {
    failures_[key] = cause;
  }
}

std::string Additions::failure(const std::string& key) const {
  const std::scoped_lock lock(mutex_);
  const auto found = failures_.find(key);
  return found == failures_.end() ? "" : found->second;
}

}  // namespace mm
