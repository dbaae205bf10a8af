#include "server/mirror/promises.h"

#include "server/store/versions.h"

namespace mm {
namespace {

// Most are never redeemed, and losing one costs a request later.
constexpr std::size_t max_promises = 2000;

}  // namespace

bool may_read(Store& store, const Order& order, const Sha256& sha256) {
  if (order.previous && order.previous->sha256 == sha256) return true;
  const Result<std::optional<Version>> readable = store.find_readable(sha256, order.entry.key);
  if (readable && *readable) return true;
  if (order.entry.audience.empty()) return false;
  const auto granted = store.catalog().read(versions::granted, sha256, order.entry.audience);
  return granted && granted->has_value();
}

void Promises::note(const Order& order, const Filing& filing) {
  {
    const std::scoped_lock lock(mutex_);
    if (open_.size() >= max_promises) open_.clear();
    open_.emplace(filing.version.sha256, Promise{order, filing});
  }
  redeem(filing.version.sha256);
}

void Promises::redeem(const Sha256& sha256, std::string_view filed_key) {
  const std::scoped_lock lock(mutex_);
  for (auto [item, last] = open_.equal_range(sha256); item != last;) {
    const Promise& promise = item->second;
    bool is_kept = promise.order.entry.key == filed_key;
    if (!is_kept && may_read(store_, promise.order, sha256)) {
      const Result<bool> reused = store_.reuse(promise.filing);
      is_kept = reused && *reused;
    }
    item = is_kept ? open_.erase(item) : std::next(item);
  }
}

}  // namespace mm
