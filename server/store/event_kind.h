#pragma once

#include <cstdint>
#include <string_view>

namespace mm {

enum class EventKind : std::uint8_t {
  accepted,
  bucket_damaged,
  bypass,
  ca_rotated,
  changed,
  damaged,
  dismissed,
  drift_found,  // By a check that was asked for.
  drift_met,    // By a fill, which got other bytes than its hash.
  fill_failed,
  map_broken,
  map_reloaded,
  mapping_added,
  mapping_removed,
  mapping_replaced,
  mismatch,
  no_commit,
  purged,
  wrong_source,
};

// The name used by the catalog, the admin API and the metrics.
std::string_view name_of(EventKind kind);

}  // namespace mm
