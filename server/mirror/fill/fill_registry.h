#pragma once

#include <condition_variable>
#include <map>

#include "server/mirror/fill/fill.h"
#include "server/mirror/fill/fill_context.h"

namespace mm {

// The running fills, so that any number of clients share one.
class FillRegistry {
 public:
  // They run on `executor`, whose event loop must be destroyed before this.
  FillRegistry(Executor executor, Store& store, MemoryCache& memory_cache, const LiveMap& map,
               Workers& workers, Workers* idle_workers, const UpstreamConfig& upstream_config,
               RemoteTier* remote, std::size_t limit)
      : executor_(std::move(executor)),
        context_{store, memory_cache, map, workers, idle_workers, upstream_config, remote},
        limit_(limit) {}

  struct Joined {
    std::shared_ptr<Fill> fill;
    bool was_running = false;
  };

  // No fill if none is running and `is_needed` says no. It is asked at a moment when none can end.
  Result<Joined> join_or_start(const FillSpec& spec, const std::function<bool()>& is_needed);
  [[nodiscard]] std::shared_ptr<Fill> find(const std::string& id) const;
  // Any one that is running for that key and auth scope.
  [[nodiscard]] std::shared_ptr<Fill> find(const EntryKey& entry) const;
  [[nodiscard]] std::vector<std::shared_ptr<Fill>> all() const;
  // Returns once the files that have passed their checks, and so may have reached a client whole,
  // are in the store.
  Task<> settled(Instant deadline = Instant::max()) const;

  [[nodiscard]] ResumeGuard& resume_guard() { return context_.resume_guard; }
  [[nodiscard]] HostBackoff& backoff() { return context_.backoff; }

  // Upstream has described a file in answer to HEAD, and its GET may never come.
  void note_described(const FillSpec& spec, const ResponseMeta& about,
                      const Validators& validators);

  // Stops every fill at a point from which it can be resumed. Blocks until they have.
  void close(Instant deadline);

 private:
  Task<> run(std::shared_ptr<Fill> fill);

  const Executor executor_;
  FillContext context_;
  const std::size_t limit_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Fill>> running_;
  std::condition_variable emptied_;
};

}  // namespace mm
