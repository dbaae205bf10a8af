#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "server/routes/api/call.h"
#include "server/store/traffic.h"

namespace mm::api {

// The snapshots of a lock, gathered from a job's traffic.
class LockedSnapshots {
 public:
  // `item` is of the kind "snapshot".
  void add_commit(const traffic::Item& item);
  void add_clone(std::string_view repository);
  // True if the request needs no line of its own. A commit settles its listings, and the files of
  // which only the head was asked for.
  bool take(const traffic::Item& item, const Url& url);

  // Another version of the client may ask for these, and a listing answers for optional files.
  Task<> store_listings(const Services& services) const;

  // Each includes only the files that were used, or `sync` would fetch whole repositories.
  [[nodiscard]] Json json() const;

 private:
  std::set<std::string, std::less<>> cloned_;           // Hub repositories, by name.
  std::map<std::string, std::string> commits_;          // By the revision's name.
  std::map<std::string, std::set<std::string>> files_;  // By commit.
};

}  // namespace mm::api
