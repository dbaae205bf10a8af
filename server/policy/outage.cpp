#include "server/policy/outage.h"

#include <algorithm>

namespace mm::outage {

Finding without_host(const Need& need, const std::string& host) {
  if (need.is_in_map) return {Verdict::survives, "the map holds it"};
  const auto other =
      std::ranges::find_if(need.hosts, [&](const std::string& each) { return each != host; });
  if (other != need.hosts.end()) return {Verdict::survives, "it has a source on " + *other};
  if (need.is_passed)
    return {Verdict::breaks, "it is passed to the host; lock the job with: modelmirror run --lock"};
  if (!need.is_stored) {
    return {Verdict::breaks, need.is_mapped ? "it is not stored; run: modelmirror sync"
                                            : "it is not stored; map it with: modelmirror add"};
  }
  if (!need.is_mapped)
    return {Verdict::cached, "it is only cached, and can be evicted; map it with: modelmirror add"};
  return {Verdict::only_copy,
          "only this store would have it; add a source, or run: modelmirror bundle export"};
}

}  // namespace mm::outage
