#pragma once

#include <mutex>
#include <set>

#include "server/mirror/cache/cache_lookup.h"
#include "server/policy/prefetch_queue.h"

namespace mm {

// Fetches files of a job's map while the job starts up. A failure is dropped, since the job may
// never ask for that file. Any thread may call it.
class Prefetcher {
 public:
  Prefetcher(const Settings& settings, const Secrets& secrets,
             std::shared_ptr<const EffectiveMap> map, CacheLookup& cache, FillRegistry& fills);

  // The executor's event loop must be destroyed before this object.
  void start(const Executor& executor);
  void stop();

  // Returns true the first time for a file that was fetched ahead, and so was not a real hit.
  bool note_request(const std::string& url);

 private:
  Task<> work();
  // Returns the size of what was fetched.
  Task<std::uint64_t> fetch(PrefetchQueue::Item item);

  const Settings& settings_;
  const Secrets& secrets_;
  const std::shared_ptr<const EffectiveMap> map_;
  CacheLookup& cache_;
  FillRegistry& fills_;

  std::mutex mutex_;
  PrefetchQueue queue_;
  std::set<std::string> fetched_;
  std::atomic<bool> is_stopped_ = false;
  AsyncEvent changed_;
};

}  // namespace mm
