#include "server/fleet/health.h"

#include <spdlog/spdlog.h>

#include "common/text.h"

namespace mm {
namespace {

constexpr std::size_t max_suspects = 1000;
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

void Suspects::add(const Sha256& sha256) {
  const std::scoped_lock lock(mutex_);
  if (since_.size() >= max_suspects) since_.erase(since_.begin());
  since_[sha256] = now();
}

void Suspects::remove(const Sha256& sha256) {
  const std::scoped_lock lock(mutex_);
  since_.erase(sha256);
}

bool Suspects::has(const Sha256& sha256) const {
  const std::scoped_lock lock(mutex_);
  return since_.contains(sha256);
}

bool Suspects::is_shunned(const Sha256& sha256) const {
  const std::scoped_lock lock(mutex_);
  const auto found = since_.find(sha256);
  return found != since_.end() && now() < found->second + shunned_for;
}

}  // namespace mm
