#include "server/mirror/handouts.h"

#include <fmt/format.h>

#include "common/units.h"

namespace mm {
namespace {

constexpr std::size_t most_handouts = 20'000;
constexpr Duration blame_lasts = 1h;
// Some clients ask for the whole file, leave that unread, and then resume.
constexpr std::uint64_t fits_in_buffers = 16 * mib;

// The same program asking for the same thing, as nearly as that can be told.
Sha256 download_of(const Visit& visit) {
  const Request& request = visit.request;
  const std::optional<Interception>& tunnel = request.peer.interception;
  return Sha256::of(fmt::format("{}\n{}\n{}\n{}\n{}", request.peer.name, visit.job,
                                request.headers.get("User-Agent"), tunnel ? tunnel->authority : "",
                                request.target));
}

}  // namespace

void Handouts::note(const Visit& visit, const std::string& batch, ByteRange range) {
  const Sha256 download = download_of(visit);
  const std::scoped_lock lock(mutex_);
  oldest_first_.push_back(handouts_.emplace(download, Handout{batch, range}));
  if (oldest_first_.size() <= most_handouts) return;
  handouts_.erase(oldest_first_.front());
  oldest_first_.pop_front();
}

void Handouts::condemn(const std::string& batch) {
  const Instant time = now();
  const std::scoped_lock lock(mutex_);
  if (condemned_until_.size() >= most_handouts) {
    condemned_until_.erase(std::ranges::min_element(condemned_until_, {},
                                                    [](const auto& item) { return item.second; }));
  }
  last_expiry_ = condemned_until_[batch] = time + blame_lasts;
}

template <class Condition>
Handouts::Handout* Handouts::find_wrong(const Visit& visit, Condition condition) {
  for (auto [item, end] = handouts_.equal_range(download_of(visit)); item != end; ++item) {
    Handout& handout = item->second;
    const auto verdict = condemned_until_.find(handout.batch);
    if (verdict != condemned_until_.end() && now() < verdict->second && condition(handout))
      return &handout;
  }
  return nullptr;
}

Result<void> Handouts::check_resumption(const Visit& visit, ByteRange range) {
  if (!remembers_any() || visit.request.headers.get("Range").starts_with("bytes=-")) return {};
  const bool runs_to_end = range.end >= visit.file_size;
  const auto is_continued = [&](const Handout& wrong) {
    return wrong.range.begin < range.begin && range.begin <= wrong.range.end &&
           (runs_to_end || !wrong.may_be_replaced);
  };
  const std::scoped_lock lock(mutex_);
  if (find_wrong(visit, is_continued) == nullptr) return {};
  return Error{Errc::wrong_bytes,
               "the bytes that this client was sent before this range have failed their check",
               "delete the partial file, and download it from its start"};
}

// Only one, since jobs that look alike may each have a copy.
void Handouts::note_replaced(const Visit& visit, ByteRange range) {
  if (!remembers_any()) return;
  const auto starts_within = [&](const Handout& wrong) {
    return range.contains(wrong.range.begin);
  };
  const std::scoped_lock lock(mutex_);
  Handout* const wrong = find_wrong(visit, starts_within);
  if (wrong == nullptr) return;
  if (visit.client.status() == 200 && range.size() < fits_in_buffers) {
    wrong->may_be_replaced = true;
  } else if (range.end >= std::min(wrong->range.end, visit.file_size.value_or(open_end))) {
    wrong->batch.clear();
  } else {
    wrong->range.begin = range.end;
  }
}

}  // namespace mm
