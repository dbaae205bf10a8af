#pragma once

#include "common/workers.h"
#include "config/settings.h"
#include "server/mirror/fills.h"
#include "server/mirror/shelf.h"
#include "server/mirror/target.h"

namespace mm {

// What the store holds for targets, asked without blocking, and the means to get the rest.
class Stock {
 public:
  Stock(const Settings& settings, const Secrets& secrets, Store& store, const LiveMap& map,
        Workers& disk, Shelf& shelf, Fills& fills, Backing* backing)
      : settings_(settings),
        secrets_(secrets),
        store_(store),
        map_(map),
        disk_(disk),
        shelf_(shelf),
        fills_(fills),
        backing_(backing) {}

  struct Holding {
    Knowledge known;
    std::shared_ptr<const Ready> ready;  // Null unless it may be given out for the target.
    std::uint64_t generation = 0;
    bool is_in_bucket = false;  // The known entry may be given out, and its bytes are there.

    [[nodiscard]] bool has_copy() const { return ready != nullptr || is_in_bucket; }
  };

  // Takes up bytes that are stored under another name, where they are known to be the target's.
  Task<Result<Holding>> look_here(const Target& target, const std::string& audience);
  // The same, and then in the bucket.
  Task<Result<Holding>> look_up(const Target& target, const std::string& audience);

  // What a fill for this audience has to do, given what is held.
  Task<Result<Order>> order(const Target& target, const Holding& held, const Headers& credentials);

  // The same, to bring back what is in the bucket.
  Result<Order> restoration(const Target& target, const Holding& held) const;
  // No fill if what is held may have changed since it was looked up: one may just have ended.
  Result<Fills::Joined> join_or_start(const Order& order, const Holding& held, bool insist);
  // What to tell a client whose fill has failed.
  [[nodiscard]] Error explained(const Order& order, const Error& error) const;

  // For bytes that cannot be stored: a fleet must still agree on a first hash.
  Task<Result<void>> claim(const Filing& filing);
  Task<Result<Sha256>> hash_start(const File& file, std::uint64_t length);

  // Fetches a file unless it is stored, and returns once that is durable. It is for everyone, or
  // else for those who share the mirror's own token.
  Task<Result<Entry>> ensure(const Target& target);

 private:
  Task<Result<Entry>> ensure_for(const Target& target, const Headers& credentials);
  Task<Result<Found>> load(const EntryKey& key);
  // Puts the bucket and the parent before the order's sources. Offline, only the bucket is left.
  [[nodiscard]] Result<Order> routed(Result<Order> order) const;
  [[nodiscard]] std::vector<Order> orders_for_set(const std::string& key) const;
  Result<bool> adopt(const Target& target, const Found& found);

  const Settings& settings_;
  const Secrets& secrets_;
  Store& store_;
  const LiveMap& map_;
  Workers& disk_;
  Shelf& shelf_;
  Fills& fills_;
  Backing* backing_;  // Null without a bucket.
};

// How often a request looks again before it gives up on a store that keeps changing.
constexpr int max_looks = 4;

Error vanished();

}  // namespace mm
