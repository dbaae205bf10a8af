#pragma once

#include <atomic>
#include <tuple>

#include "config/settings.h"
#include "server/mirror/map/live_map.h"

namespace mm {

// Keeps the live map in step with the map file. Polling sees every way of replacing a file: in
// place, by rename, or by a link that is swapped, as Kubernetes does.
class MapFile {
 public:
  // An empty path stands for the default map.
  MapFile(fs::path path, Role role) : path_(std::move(path)), role_(role) {}

  Result<UrlMap> load();
  // From any thread.
  void ask_for_reload() { is_asked_ = true; }
  // A broken file is reported, and the last good one stays in force.
  void poll(LiveMap& map, Store& store);

 private:
  using Stamp = std::tuple<std::uint64_t, std::int64_t, std::int64_t, std::int64_t>;
  [[nodiscard]] Stamp stamp() const;

  const fs::path path_;
  const Role role_;
  Stamp loaded_;
  Stamp last_seen_;
  std::atomic<bool> is_asked_ = false;
};

}  // namespace mm
