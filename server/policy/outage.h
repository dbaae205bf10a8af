#pragma once

#include <set>
#include <string>
#include <string_view>

#include "common/clock.h"
#include "common/named_enum.h"

// What becomes of a URL if a host dies.
namespace mm::outage {

// The worst first.
BOOST_DEFINE_FIXED_ENUM_CLASS(Verdict, std::uint8_t,
                              breaks,     // Jobs fail at once.
                              cached,     // It works until the file is evicted.
                              only_copy,  // It works where this store is, and nowhere else.
                              survives)

// Something that is mapped, or that jobs have asked for.
struct Need {
  std::string key;
  std::set<std::string> hosts;  // Those of its sources.
  bool is_mapped = false;
  bool is_stored = false;
  bool is_passed = false;  // Jobs get it from upstream, whatever is stored.
  bool is_in_map = false;  // The map itself has the bytes.
  std::set<std::string> jobs;
  Time used_at;
};

struct Finding {
  Verdict verdict = Verdict::survives;
  std::string reason;  // With the remedy, unless it survives.
};

// `host` is one of the need's hosts.
Finding without_host(const Need& need, const std::string& host);

}  // namespace mm::outage
