#include "server/routes/failure_log.h"

#include <algorithm>
#include <vector>

#include "server/routes/api/api.h"

namespace mm {
namespace {

bool is_failed_download(const RequestContext& context, const Error& error) {
  if (error.code != Errc::not_found)
    return context.outcome == Outcome::failed || error.code == Errc::denied;
  // A child asks its parent for each hash, and goes on to the URL if that fails.
  const bool is_from_child = context.request.headers.get("User-Agent").starts_with("modelmirror/");
  return context.url.starts_with("/files/") ||
         (context.url.starts_with("/sha256/") && !is_from_child);
}

}  // namespace

void FailureLog::note(const RequestContext& context, const Error& error) {
  if (!is_failed_download(context, error)) return;
  if (context.url.starts_with(api_prefix)) return;
  const Time time = wall_time();
  const std::scoped_lock lock(mutex_);
  if (std::ssize(pending_) >= failures::retained_rows) return;
  failures::Failure& failure = pending_[{context.job, context.url}];
  if (failure.requests++ == 0) {
    failure.job = context.job;
    failure.key = context.url;
    failure.first_seen = time;
  }
  failure.status = context.client.status();
  failure.detail = error.message();
  failure.last_seen = time;
}

Result<void> FailureLog::flush() {
  const std::scoped_lock one_at_a_time(flushing_);
  std::unique_lock lock(mutex_);
  auto pending = std::exchange(pending_, {});
  lock.unlock();

  if (pending.empty()) return {};
  std::vector<failures::Failure> seen;
  seen.reserve(pending.size());
  for (auto& [name, failure] : pending) seen.push_back(std::move(failure));
  std::ranges::sort(seen, {}, &failures::Failure::last_seen);
  return store_.catalog().write(Durability::relaxed, failures::note, seen);
}

}  // namespace mm
