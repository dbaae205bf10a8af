#include "server/fleet/health.h"

#include <spdlog/spdlog.h>

#include "common/text.h"

namespace mm {
namespace {

constexpr std::size_t max_bad_blobs = 1000;
constexpr Duration shunned_for = 5min;

}  // namespace

void Health::note(const Result<void>& outcome) {
  if (is_hushed_) return;
  const std::scoped_lock lock(mutex_);
  if (outcome && !state_) spdlog::info("{} works again", subject_);
  if (!outcome && state_)
    spdlog::warn("{} fails: {}", subject_, without_controls(outcome.error().message()));
  state_ = outcome;
}

Result<void> Health::state() const {
  const std::scoped_lock lock(mutex_);
  return state_;
}

void BadBlobs::add(const Sha256& sha256, std::optional<std::string> etag) {
  const std::scoped_lock lock(mutex_);
  if (bad_.size() >= max_bad_blobs) bad_.erase(bad_.begin());
  bad_[sha256] = {now(), std::move(etag)};
}

void BadBlobs::note_seen(const Sha256& sha256, const std::string& etag) {
  const std::scoped_lock lock(mutex_);
  const auto found = bad_.find(sha256);
  if (found != bad_.end() && found->second.etag.value_or(etag) != etag) bad_.erase(found);
}

void BadBlobs::remove(const Sha256& sha256) {
  const std::scoped_lock lock(mutex_);
  bad_.erase(sha256);
}

bool BadBlobs::has(const Sha256& sha256) const {
  const std::scoped_lock lock(mutex_);
  return bad_.contains(sha256);
}

bool BadBlobs::is_in_backoff(const Sha256& sha256) const {
  const std::scoped_lock lock(mutex_);
  const auto found = bad_.find(sha256);
  return found != bad_.end() && now() < found->second.since + shunned_for;
}

}  // namespace mm
