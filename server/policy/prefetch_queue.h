#pragma once

#include <map>
#include <optional>
#include <string>

#include <set>
#include "common/units.h"
#include "config/url_map.h"

namespace mm {

// Chooses the files of a job's map to fetch before the job asks for them. A map may be shared by
// many jobs, so only small files qualify, and only a bounded amount that the job has not used.
class PrefetchQueue {
 public:
  static constexpr std::uint64_t largest_file = 4 * mib;
  // A file whose size the map does not give is fetched only if it proves to be this small.
  static constexpr std::uint64_t largest_unsized_file = mib;

  struct Allowance {
    std::uint64_t files = 256;
    std::uint64_t bytes = 0;
  };

  struct Item {
    Url url;
    std::uint64_t most_bytes = 0;
  };

  enum class Unsized : std::uint8_t { tried, skipped };

  PrefetchQueue(const UrlMap& map, Allowance allowance, Unsized unsized);

  // Empty if no file is left, or the allowance is spent.
  std::optional<Item> take();
  // Returns what a taken file has not needed of its `most_bytes`.
  void refund(std::uint64_t bytes) { allowance_.bytes += bytes; }
  // The job has asked for this URL. Each use of a file adds to the allowance, and the files beside
  // it go next.
  void note_request(const std::string& url);

 private:
  struct Candidate {
    Item item;
    bool is_used = false;
  };

  std::map<std::string, Candidate> candidates_;
  std::set<std::string> waiting_;
  std::string cursor_;
  Allowance allowance_;
};

}  // namespace mm
