#pragma once

#include <map>
#include <mutex>

#include "common/result.h"
#include "common/sha256.h"
#include "server/mirror/serve/job_table.h"
#include "server/mirror/serve/request_context.h"

namespace mm {

// The versions of the sets that each job has begun to read, so that it gets an old model with its
// old weights even if the set moves meanwhile. Any thread may call it.
class JobVersions {
 public:
  using Hashes = std::map<std::string, Sha256>;  // By key.

  explicit JobVersions(Role role) : jobs_(role) {}

  // Whether the request's job can be identified. A server knows a job only by its label.
  [[nodiscard]] bool covers(const RequestContext& context) const {
    return jobs_.covers(context.job);
  }

  std::optional<Sha256> find(const RequestContext& context, const std::string& key, Instant now);
  // Records a file that the job has just fetched, before the rest of its set is known.
  void note_file(const RequestContext& context, const std::string& key, const Sha256& sha256,
                 Instant now);
  // Records the versions of a set. Fails if the job has had another version of any member.
  Result<void> note_set(const RequestContext& context, const std::string& first_key,
                        const Hashes& set, Instant now);

 private:
  struct Job {
    Hashes files;
    std::string first_key;
  };

  Job& job_of(const RequestContext& context, const std::string& key, Instant now);

  std::mutex mutex_;
  JobTable<Job> jobs_;
};

}  // namespace mm
