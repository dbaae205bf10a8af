#pragma once

#include "common/wakeup.h"
#include "common/workers.h"
#include "config/machine.h"
#include "server/mirror/hosts.h"
#include "server/mirror/pauses.h"
#include "server/mirror/promises.h"
#include "server/mirror/resume_guard.h"
#include "server/store/store.h"
#include "server/upstream/exchange.h"

namespace mm {

class Backing;
class LiveMap;
class Shelf;

// What all fills work with. They run on one thread.
struct Workshop {
  Store& store;
  Shelf& shelf;
  const LiveMap& map;
  Workers& workers;  // For hashing and syncing.
  Workers* idlers;   // For hashes that no client waits for. Null if clients wait for all.
  const Uplink& uplink;
  Backing* backing;  // Null without a bucket.
  // These two are shared with the requests, and have locks of their own.
  ResumeGuard resume_guard{store.disk(), store.folder().path()};
  Pauses pauses{uplink.settings.retry_window};

  Promises promises{store};
  Hosts hosts{uplink.settings.connections_per_host};
  Pacer pacer{uplink.settings.rate};
  Pacer small_pacer{uplink.settings.rate};
  // With one core, another thread could only add a copy and two switches.
  const bool hashes_in_place = usable_cores() == 1;
  bool closing = false;
  Wakeup closed;
};

inline Error shutting_down() { return {Errc::busy, "the mirror is shutting down", "try again"}; }

}  // namespace mm
