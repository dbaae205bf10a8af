#include "server/mirror/check/findings_cache.h"

#include <atomic>

#include "common/on_exit.h"
#include "server/mirror/serve/keep_alive.h"

namespace mm {

struct FindingsCache::Search {
  Found found = Error{Errc::internal, "the file could not be searched", "try again"};
  std::atomic<bool> has_ended = false;  // `found` is read only after this.
  AsyncEvent ended;

  void end() {
    has_ended = true;
    ended.notify();
  }
};

Task<> FindingsCache::run(Workers& disk, std::shared_ptr<Search> search,
                          formats::SharedSource source, std::string name) {
  const OnExit ending([&] { search->end(); });
  const bool thorough = true;
  Result<formats::Findings> findings =
      co_await disk.run(formats::findings_in, *source, name, thorough);
  search->found = findings ? Found(std::make_shared<const formats::Findings>(std::move(*findings)))
                           : Found(findings.error());
}

std::pair<std::shared_ptr<FindingsCache::Search>, bool> FindingsCache::join(
    const Sha256& sha256, const std::string& name) {
  constexpr std::size_t most_files = 50'000;
  const std::scoped_lock lock(mutex_);
  if (searches_.size() >= most_files) searches_.clear();
  std::shared_ptr<Search>& search = searches_[{sha256, formats::promises_pickle(name)}];
  const bool is_new = !search || (search->has_ended && !search->found);
  if (is_new) search = std::make_shared<Search>();
  return {search, is_new};
}

Task<FindingsCache::Found> FindingsCache::find(RequestContext& context, const Sha256& sha256,
                                               const std::string& name, const Open& open,
                                               std::optional<ExpectedHead> expected) {
  const std::pair<std::shared_ptr<Search>, bool> joined = join(sha256, name);
  Search& search = *joined.first;
  if (joined.second) {
    const Result<formats::SharedSource> source = open();
    const Executor executor = co_await this_executor();
    if (source) {
      spawn(executor, run(disk_, joined.first, *source, name));
    } else {
      search.found = source.error();
      search.end();
    }
  }
  for (bool is_there = true; is_there;) {
    const AsyncEvent::Epoch seen = search.ended.epoch();
    if (search.has_ended) co_return search.found;
    is_there = co_await wait_alive(context, search.ended, seen, Instant::max(), expected);
  }
  co_return Error{Errc::broken_off, "the client left while the file was checked", "ask again"};
}

}  // namespace mm
