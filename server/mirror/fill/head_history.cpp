#include "server/mirror/fill/head_history.h"

namespace mm {
namespace {

// A GET that comes later is not taken to belong to the HEAD.
constexpr Duration longest_pause_after_head = 5s;
constexpr unsigned credits_for_a_pair = 16;
// Forgetting costs only a round trip.
constexpr std::size_t most_remembered_heads = 1000;

}  // namespace

bool HeadHistory::expects_get(const FillSpec& spec) {
  const std::scoped_lock lock(mutex_);
  const auto found = credits_.find(spec.url.origin());
  if (found == credits_.end()) return false;
  if (--found->second == 0) credits_.erase(found);
  return true;
}

void HeadHistory::note_head(const FillSpec& spec, std::shared_ptr<const SourceResponse> response,
                            Instant now) {
  const std::scoped_lock lock(mutex_);
  if (heads_.size() >= most_remembered_heads) heads_.clear();
  heads_[spec.id] = {now, std::move(response)};
}

std::shared_ptr<const SourceResponse> HeadHistory::note_get(const FillSpec& spec, Instant now) {
  const std::scoped_lock lock(mutex_);
  const auto head = heads_.extract(spec.id);
  if (!head || now > head.mapped().time + longest_pause_after_head) return nullptr;
  if (credits_.size() >= most_remembered_heads) credits_.clear();
  credits_[std::string(spec.url.origin())] = credits_for_a_pair;
  return head.mapped().response;
}

}  // namespace mm
