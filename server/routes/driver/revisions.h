#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "server/mirror/serve/job_table.h"
#include "server/protocols/protocol.h"

namespace mm::driver {

// What is remembered of revisions between requests. Any thread may use it.
class Revisions {
 public:
  explicit Revisions(Role role) : jobs_(role) {}

  // Whether requests with this label are held to the commits that they first got.
  [[nodiscard]] bool holds(std::string_view job) const { return jobs_.covers(job); }
  std::optional<std::string> commit_of(std::string_view job, std::string_view name, Instant time);
  // Holds the job to `commit` unless it already has a commit for `name`. Returns the commit held.
  std::string hold(std::string_view job, const std::string& name, const std::string& commit,
                   Instant time);

  // Lets the job see a commit that it has made itself.
  void release(std::string_view job, const std::string& name, Instant time);

  // A description lists every file, so it is parsed once and then known by its hash.
  std::optional<std::string> commit_described_by(std::string_view digest);
  void note_description(const std::string& digest, const std::string& commit);

  // The few listings that were read last, by URL and caller.
  std::shared_ptr<const FileListing> listing_at(std::string_view url);
  void note_listing(std::string url, std::shared_ptr<const FileListing> listing);

  // True the first time for each name.
  bool is_newly_unresolved(const std::string& name);

 private:
  std::mutex mutex_;
  JobTable<TextMap<std::string>> jobs_;  // The commit of each name.
  TextMap<std::string> described_;
  std::list<std::pair<std::string, std::shared_ptr<const FileListing>>> listings_;
  std::set<std::string> unresolved_;
};

}  // namespace mm::driver
