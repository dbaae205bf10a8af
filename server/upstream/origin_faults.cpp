#include "server/upstream/origin_faults.h"

namespace mm {
namespace {

constexpr Duration fault_lifetime = 1h;
// Beyond this many, every origin counts as faulty, which is slow but safe.
constexpr std::size_t most_faults = 10'000;

}  // namespace

void OriginFaults::note(const Url& url, Kind kind) {
  const Instant time = now();
  const std::scoped_lock lock(mutex_);
  std::erase_if(forgotten_at_, [&](const auto& item) { return item.second <= time; });
  if (forgotten_at_.size() < most_faults)
    forgotten_at_[{std::string(url.origin()), kind}] = time + fault_lifetime;
}

bool OriginFaults::has(const Url& url, Kind kind) const {
  const std::scoped_lock lock(mutex_);
  const auto found = forgotten_at_.find({std::string(url.origin()), kind});
  return found != forgotten_at_.end() ? now() < found->second : forgotten_at_.size() >= most_faults;
}

}  // namespace mm
