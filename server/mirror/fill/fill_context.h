#pragma once

#include "common/async_event.h"
#include "common/workers.h"
#include "config/machine.h"
#include "server/mirror/fill/host_backoff.h"
#include "server/mirror/fill/host_limits.h"
#include "server/mirror/fill/pending_aliases.h"
#include "server/mirror/serve/resume_guard.h"
#include "server/store/store.h"
#include "server/upstream/exchange.h"

namespace mm {

class RemoteTier;
class LiveMap;
class MemoryCache;

// The dependencies that all fills share. Each fill stays on one of the fill threads.
struct FillContext {
  Store& store;
  MemoryCache& memory_cache;
  LiveMap& map;
  Workers& workers;       // For hashing and syncing.
  Workers* idle_workers;  // For hashes that no client waits for. Null if clients wait for all.
  const UpstreamConfig& upstream_config;
  RemoteTier* remote;  // Null without a bucket.
  ResumeGuard resume_guard{store.disk(), store.folder().path()};
  HostBackoff backoff{upstream_config.settings.retry_window};

  PendingAliases pending_aliases{store};
  HostLimits hosts{upstream_config.settings.connections_per_host};
  RateLimiter limiter{upstream_config.settings.rate};
  RateLimiter small_limiter{upstream_config.settings.rate};
  // With one core, hashing on another thread would only add a copy and two context switches.
  const bool hashes_in_place = usable_cores() == 1;
  AsyncEvent closed;  // Notified once.

  [[nodiscard]] bool is_closing() const { return closed.epoch() != 0; }
  // Returns early if the mirror shuts down.
  Task<> sleep_until(Instant time) { return closed.wait(0, time); }
};

inline Error shutting_down() { return {Errc::busy, "the mirror is shutting down", "try again"}; }

}  // namespace mm
