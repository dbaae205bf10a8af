#include "server/mirror/serve/job_versions.h"

namespace mm {
namespace {

constexpr Duration job_ends_after = 10min;
// A label that stays in use for this long is assumed to be shared by successive jobs.
constexpr Duration longest_job = 1h;

}  // namespace

std::optional<Sha256> JobVersions::find(const RequestContext& context, const std::string& key,
                                        Instant now) {
  const std::scoped_lock lock(mutex_);
  const auto found = jobs_.find(name_of(context));
  if (found == jobs_.end()) return std::nullopt;
  Job& job = found->second;
  const bool has_ended = now > job.last_seen + job_ends_after ||
                         (key == job.first_key && now > job.began + longest_job);
  if (has_ended && !is_one_job_) {
    jobs_.erase(found);
    return std::nullopt;
  }
  job.last_seen = now;
  const auto file = job.files.find(key);
  return file == job.files.end() ? std::nullopt : std::optional(file->second);
}

JobVersions::Job& JobVersions::job_of(const RequestContext& context, const std::string& key,
                                      Instant now) {
  if (!is_one_job_ && now > swept_at_ + job_ends_after) {
    std::erase_if(jobs_,
                  [&](const auto& item) { return now > item.second.last_seen + job_ends_after; });
    swept_at_ = now;
  }
  Job& job = jobs_.try_emplace(name_of(context), Job{.first_key = key, .began = now}).first->second;
  job.last_seen = now;
  return job;
}

void JobVersions::note_file(const RequestContext& context, const std::string& key,
                            const Sha256& sha256, Instant now) {
  const std::scoped_lock lock(mutex_);
  job_of(context, key, now).files.try_emplace(key, sha256);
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
  job.files.insert(set.begin(), set.end());
  return {};
}

}  // namespace mm
