#pragma once

#include <map>
#include <mutex>

#include "server/mirror/order.h"
#include "server/store/store.h"

namespace mm {

// Whether those whom the order is for may read these bytes already. Blocks.
bool may_read(Store& store, const Order& order, const Sha256& sha256);

// Hashes that a host has given in answer to HEAD. Some clients fetch only one of several
// equal files, so the others must be filed on that word alone. Every call blocks.
class Promises {
 public:
  explicit Promises(Store& store) : store_(store) {}

  void note(const Order& order, const Filing& filing);
  // Files what was promised to have these bytes, if they are stored. The key that has just
  // brought them needs no promise.
  void redeem(const Sha256& sha256, std::string_view filed_key = "");

 private:
  struct Promise {
    Order order;
    Filing filing;
  };

  Store& store_;
  std::mutex mutex_;
  std::multimap<Sha256, Promise> open_;
};

}  // namespace mm
