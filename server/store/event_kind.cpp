#include "server/store/event_kind.h"

namespace mm {

std::string_view name_of(EventKind kind) {
  switch (kind) {
    case EventKind::accepted: return "accepted";
    case EventKind::bucket_damaged: return "bucket_damaged";
    case EventKind::bypass: return "bypass";
    case EventKind::ca_rotated: return "ca_rotated";
    case EventKind::changed: return "changed";
    case EventKind::damaged: return "damaged";
    case EventKind::dismissed: return "dismissed";
    case EventKind::drift_found:
    case EventKind::drift_met: return "drift";
    case EventKind::fill_failed: return "fill_failed";
    case EventKind::map_broken: return "map_broken";
    case EventKind::map_reloaded: return "map_reloaded";
    case EventKind::mapping_added: return "mapping_added";
    case EventKind::mapping_removed: return "mapping_removed";
    case EventKind::mapping_replaced: return "mapping_replaced";
    case EventKind::mismatch: return "mismatch";
    case EventKind::no_commit: return "no_commit";
    case EventKind::purged: return "purged";
    case EventKind::wrong_source: break;
  }
  return "wrong_source";
}

}  // namespace mm
