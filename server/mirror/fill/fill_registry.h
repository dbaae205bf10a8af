#pragma once

#include <condition_variable>
#include <map>

#include "server/mirror/fill/fill.h"
#include "server/mirror/fill/fill_context.h"
#include "server/mirror/fill/head_history.h"

namespace mm {

// The running fills. Any number of requests for the same file share one fill.
class FillRegistry {
 public:
  // Fills run on `executors`, whose event loops must be destroyed before the registry.
  FillRegistry(std::vector<Executor> executors, Store& store, MemoryCache& memory_cache,
               LiveMap& map, Workers& workers, Workers* idle_workers,
               const UpstreamConfig& upstream_config, RemoteTier* remote, std::size_t limit)
      : executors_(std::move(executors)),
        context_{store, memory_cache, map, workers, idle_workers, upstream_config, remote},
        limit_(limit) {}

  struct Joined {
    std::shared_ptr<Fill> fill;
    bool was_running = false;
  };

  // The result's fill is null if none is running and `is_needed` returns false. No fill can end
  // while `is_needed` runs.
  Result<Joined> join_or_start(const FillSpec& spec, const std::function<bool()>& is_needed);
  [[nodiscard]] std::shared_ptr<Fill> find(const std::string& id) const;
  // Any running fill for this key and auth scope, or null.
  [[nodiscard]] std::shared_ptr<Fill> find(const EntryKey& entry) const;
  [[nodiscard]] std::vector<std::shared_ptr<Fill>> all() const;
  // Returns once the files that have passed their checks, and so may have reached a client whole,
  // are in the store.
  Task<> settled(Instant deadline = Instant::max()) const;

  [[nodiscard]] const LiveMap& map() const { return context_.map; }
  [[nodiscard]] ResumeGuard& resume_guard() { return context_.resume_guard; }
  [[nodiscard]] HeadHistory& heads() { return heads_; }
  [[nodiscard]] HostBackoff& backoff() { return context_.backoff; }

  // Notes upstream's response to a HEAD, so the file can be stored even if no GET follows.
  void note_described(const FillSpec& spec, const ResponseMeta& about,
                      const Validators& validators);

  // Stops every fill at a point from which it can be resumed. Blocks until they have.
  void close(Instant deadline);

 private:
  Task<> run(std::shared_ptr<Fill> fill, std::size_t thread);

  const std::vector<Executor> executors_;
  HeadHistory heads_;
  FillContext context_;
  const std::size_t limit_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Fill>> running_;
  std::vector<unsigned> fills_on_thread_ = std::vector<unsigned>(executors_.size());
  std::condition_variable emptied_;
};

}  // namespace mm
