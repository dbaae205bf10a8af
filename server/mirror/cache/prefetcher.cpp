#include "server/mirror/cache/prefetcher.h"

namespace mm {
namespace {

constexpr unsigned parallel_prefetches = 16;

// Mapped files are not evicted, so they may take only a small part of a quota.
PrefetchQueue::Allowance allowance_for(const Settings& settings) {
  return {.bytes =
              std::min(settings.prefetch_size, settings.store.max_size.value_or(open_end) / 20)};
}

}  // namespace

// A parent fetches the whole of any file that it is asked for, however large.
Prefetcher::Prefetcher(const Settings& settings, const Secrets& secrets,
                       std::shared_ptr<const EffectiveMap> map, CacheLookup& cache,
                       FillRegistry& fills)
    : settings_(settings),
      secrets_(secrets),
      map_(std::move(map)),
      cache_(cache),
      fills_(fills),
      queue_(*map_->file, allowance_for(settings),
             settings.upstream.parent ? PrefetchQueue::Unsized::skipped
                                      : PrefetchQueue::Unsized::tried) {}

// The job's own requests must find a free fill, and all of a limited bandwidth.
void Prefetcher::start(const Executor& executor) {
  if (settings_.offline || settings_.prefetch_size == 0 || settings_.upstream.rate != 0) return;
  for (unsigned count = std::min(parallel_prefetches, settings_.max_fills / 4); count > 0; --count)
    spawn(executor, work());
}

void Prefetcher::stop() {
  is_stopped_ = true;
  for (const std::shared_ptr<Fill>& fill : fills_.all()) fill->cancel_if_unwanted();
}

bool Prefetcher::note_request(const std::string& url) {
  const std::scoped_lock lock(mutex_);
  queue_.note_request(url);
  changed_.notify();
  return fetched_.erase(url) != 0;
}

Task<> Prefetcher::work() {
  while (!is_stopped_) {
    const AsyncEvent::Epoch seen = changed_.epoch();
    std::unique_lock lock(mutex_);
    const std::optional<PrefetchQueue::Item> item = queue_.take();
    lock.unlock();
    if (!item) {
      co_await changed_.wait(seen);
      continue;
    }
    const std::uint64_t size = co_await fetch(*item);
    lock.lock();
    queue_.refund(item->most_bytes - std::min(size, item->most_bytes));
  }
}

Task<std::uint64_t> Prefetcher::fetch(PrefetchQueue::Item item) {
  const Routing routing =
      route_by_either_name(*map_, {}, EntryPoint::mirror_url, true, item.url, settings_.upstream);
  if (routing.disposition != Routing::Disposition::mirror) co_return 0;
  const Target target = target_of(item.url, {.mapping = routing.mapping}, secrets_);
  const std::shared_ptr<Fill> fill = co_await cache_.prefetch(target, item.most_bytes);
  if (!fill) co_return 0;
  {
    const std::scoped_lock lock(mutex_);
    fetched_.insert(target.key);
  }
  if (is_stopped_) fill->cancel_if_unwanted();
  const Fill::State state = co_await fill->wait();
  // What is left of the host's quota belongs to the job.
  if (state.failed_attempt && state.failed_attempt->code == Errc::rate_limited) stop();
  co_return state.in_flight ? state.in_flight->progress().received : 0;
}

}  // namespace mm
