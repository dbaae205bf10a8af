#pragma once

#include <condition_variable>
#include <map>

#include "server/mirror/fill.h"
#include "server/mirror/workshop.h"

namespace mm {

// The running fills, so that any number of clients share one.
class Fills {
 public:
  // They run on `executor`, whose event loop must be destroyed before this.
  Fills(Executor executor, Store& store, Shelf& shelf, const LiveMap& map, Workers& workers,
        Workers* idlers, const Uplink& uplink, Backing* backing, std::size_t limit)
      : executor_(std::move(executor)),
        workshop_{store, shelf, map, workers, idlers, uplink, backing},
        limit_(limit) {}

  struct Joined {
    std::shared_ptr<Fill> fill;
    bool was_running = false;
  };

  // No fill if none is running and `is_needed` says no. It is asked at a moment when none can end.
  Result<Joined> join_or_start(const Order& order, const std::function<bool()>& is_needed);
  [[nodiscard]] std::shared_ptr<Fill> find(const std::string& id) const;
  // Any one that is running for that key and audience.
  [[nodiscard]] std::shared_ptr<Fill> find(const EntryKey& entry) const;
  [[nodiscard]] std::vector<std::shared_ptr<Fill>> all() const;
  // Returns once the files that have passed their checks, and so may have reached a client whole,
  // are in the store.
  Task<> settled(Instant deadline = Instant::max()) const;

  [[nodiscard]] ResumeGuard& resume_guard() { return workshop_.resume_guard; }
  [[nodiscard]] Pauses& pauses() { return workshop_.pauses; }

  // Upstream has described a file in answer to HEAD, and its GET may never come.
  void note_described(const Order& order, const Description& about, const Identity& identity);

  // Stops every fill at a point from which it can be resumed. Blocks until they have.
  void close(Instant deadline);

 private:
  Task<> run(std::shared_ptr<Fill> fill);

  const Executor executor_;
  Workshop workshop_;
  const std::size_t limit_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Fill>> running_;
  std::condition_variable emptied_;
};

}  // namespace mm
