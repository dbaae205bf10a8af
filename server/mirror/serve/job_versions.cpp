#include "server/mirror/serve/job_versions.h"

namespace mm {

// A shared label starts anew only when it comes back to its first file, so never within a set.
JobVersions::Job& JobVersions::job_of(const RequestContext& context, const std::string& key,
                                      Instant now) {
  constexpr Duration no_limit = 365 * 24h;
  const bool is_back = jobs_.of(context.job, now, no_limit).first_key == key;
  return jobs_.of(context.job, now, is_back ? 1h : no_limit);
}

std::optional<Sha256> JobVersions::find(const RequestContext& context, const std::string& key,
                                        Instant now) {
  const std::scoped_lock lock(mutex_);
  const Job& job = job_of(context, key, now);
  const auto file = job.files.find(key);
  return file == job.files.end() ? std::nullopt : std::optional(file->second);
}

void JobVersions::note_file(const RequestContext& context, const std::string& key,
                            const Sha256& sha256, Instant now) {
  const std::scoped_lock lock(mutex_);
  Job& job = job_of(context, key, now);
  if (job.files.empty()) job.first_key = key;
  job.files.try_emplace(key, sha256);
}

Result<void> JobVersions::note_set(const RequestContext& context, const std::string& first_key,
                                   const Hashes& set, Instant now) {
  const std::scoped_lock lock(mutex_);
  Job& job = job_of(context, first_key, now);
  for (const auto& [key, sha256] : set) {
    const auto before = job.files.find(key);
    if (before == job.files.end() || before->second == sha256) continue;
    return Error{Errc::mixed_versions,
                 "this file belongs with " + key + ", which has changed since this job had it",
                 "run the job again"};
  }
  if (job.files.empty()) job.first_key = first_key;
  job.files.insert(set.begin(), set.end());
  return {};
}

}  // namespace mm
