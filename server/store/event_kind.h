#pragma once

#include "common/named_enum.h"

namespace mm {

// `drift_found` is from a check that was asked for. `drift_met` is from a fill, which got other
// bytes than its hash. `bypass` occurs only in older catalogs.
BOOST_DEFINE_FIXED_ENUM_CLASS(EventKind, std::uint8_t, accepted, banned, bucket_damaged, bypass,
                              ca_rotated, changed, damaged, dismissed, drift_found, drift_met,
                              fill_failed, map_broken, map_reloaded, mapping_added, mapping_removed,
                              mapping_replaced, mismatch, no_commit, purged, unbanned, wrong_source)

}  // namespace mm
