#include "server/mirror/fill/host_limits.h"

#include <algorithm>

namespace mm {
namespace {

// How long a lowered limit lasts.
constexpr Duration memory = 90s;

}  // namespace

unsigned Host::fair_share() const { return std::max(1U, limit / std::max(1U, fills.load())); }

void Host::slow_down(Instant now) {
  limit = std::max(1U, std::min(limit.load(), connections.load()) / 2);
  slowed_at = now;
}

std::shared_ptr<Host> HostLimits::named(const std::string& name, Instant now) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(hosts_, [&](const auto& item) {
    const std::shared_ptr<Host>& host = item.second;
    return host.use_count() == 1 &&
           (host->limit == limit_ || now >= host->slowed_at.load() + memory);
  });
  std::shared_ptr<Host>& host = hosts_[name];
  if (!host) {
    host = std::make_shared<Host>();
    host->limit = limit_;
  }
  if (now >= host->slowed_at.load() + memory) host->limit = limit_;
  return host;
}

}  // namespace mm
