#include "server/routes/unmapped_log.h"

namespace mm {

void UnmappedLog::note(const std::string& key, bool refused) {
  const Time time = wall_time();
  const std::scoped_lock lock(mutex_);
  auto found = pending_.find(key);
  if (found == pending_.end()) {
    if (std::ssize(pending_) >= activity::retained_rows) return;
    found = pending_.emplace(key, activity::Unmapped{.key = key, .first_seen = time}).first;
  }
  activity::Unmapped& item = found->second;
  ++item.requests;
  item.refused += refused ? 1 : 0;
  item.last_seen = time;
}

Result<void> UnmappedLog::flush() {
  const std::scoped_lock one_at_a_time(flushing_);
  std::unique_lock lock(mutex_);
  auto pending = std::exchange(pending_, {});
  lock.unlock();

  if (pending.empty()) return {};
  std::vector<activity::Unmapped> seen;
  seen.reserve(pending.size());
  for (auto& [key, item] : pending) seen.push_back(std::move(item));
  return store_.catalog().write(Durability::relaxed, activity::note_unmapped, seen);
}

}  // namespace mm
