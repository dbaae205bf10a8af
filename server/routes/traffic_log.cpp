#include "server/routes/traffic_log.h"

#include <atomic>

#include "common/encoding.h"
#include "server/protocols/adapters.h"
#include "server/routes/api/api.h"
#include "server/store/history.h"

namespace mm {
namespace {

using traffic::Kind;

std::optional<Kind> kind_of(const RequestContext& context, const Error* error) {
  switch (context.outcome) {
    case Outcome::hit:
    case Outcome::stale:
    case Outcome::revalidated:
    case Outcome::miss:
    case Outcome::collapsed:
    case Outcome::relayed:
    case Outcome::restored:
      return context.client.status() < 400 ? std::optional(Kind::mirrored) : std::nullopt;
    case Outcome::passed:
      if (!context.request.only_reads()) return Kind::passed_other;
      if (context.client.status() >= 400) return Kind::failed;
      return context.is_binary ? Kind::passed_binary : Kind::passed_read;
    case Outcome::tunnelled: return Kind::tunnelled;
    case Outcome::failed:
      if (!context.request.only_reads() || (error != nullptr && is_expected_absence(*error))) {
        return std::nullopt;
      }
      return Kind::failed;
    default: return std::nullopt;
  }
}

history::Period period_between(const TrafficLog::Totals& before, const TrafficLog::Totals& after) {
  const Figures from = figures_of(before);
  const Figures to = figures_of(after);
  return {.hits = to.hits.requests - from.hits.requests,
          .misses = to.misses.requests - from.misses.requests,
          .failures = to.failed.requests - from.failed.requests,
          .saved_bytes = to.hits.bytes - from.hits.bytes,
          .missed_bytes = to.misses.bytes - from.misses.bytes};
}

// See note_in() for the name.
traffic::Item item_of(std::string_view name, const TrafficLog::Seen& seen) {
  const auto [text, digest] = cut(name, '\n');
  const std::size_t kind_at =
      std::ranges::find_if(text, [](unsigned char c) { return c < ' '; }) - text.begin();
  return {std::string(text.substr(0, kind_at)),
          std::string(text.substr(kind_at + 1)),
          static_cast<Kind>(text.at(kind_at)),
          Sha256::from_hex(to_hex(digest)),
          seen.requests,
          seen.first,
          seen.last};
}

// Few enough that a fill does not wait long for the catalog.
std::vector<traffic::Item> take_batch(TextMap<TrafficLog::Seen>& pending) {
  constexpr std::size_t batch_size = 10'000;
  std::vector<traffic::Item> batch;
  while (!pending.empty() && batch.size() < batch_size) {
    const auto node = pending.extract(pending.begin());
    batch.push_back(item_of(node.key(), node.mapped()));
  }
  return batch;
}

std::size_t thread_number() {
  static std::atomic<std::size_t> threads = 0;
  thread_local const std::size_t number = threads++;
  return number;
}

}  // namespace

void TrafficLog::note(const RequestContext& context, const Error* error) {
  if (context.url.starts_with(api_prefix)) return;
  const std::optional<Kind> kind = context.is_listed ? kind_of(context, error) : std::nullopt;
  Shard& shard = shards_[thread_number() % shards_.size()];
  const std::scoped_lock lock(shard.mutex);
  count_request(shard.totals, context);
  if (kind)
    note_in(shard, context.job, context.url, *kind,
            error == nullptr ? context.sha256 : std::nullopt);
  if (const std::optional<RequestContext::Revision>& revision = context.snapshot) {
    note_in(shard, context.job, traffic::snapshot_key(revision->name, revision->commit),
            Kind::snapshot, std::nullopt);
  }
}

void TrafficLog::note_use(const traffic::Item& use) {
  Shard& shard = shards_[thread_number() % shards_.size()];
  const std::scoped_lock lock(shard.mutex);
  note_in(shard, use.job, use.key, use.kind, use.sha256);
}

void TrafficLog::note_in(Shard& shard, const std::string& job, const std::string& key, Kind kind,
                         const std::optional<Sha256>& sha256) const {
  std::string& name = shard.name;
  TextMap<Seen>& pending = shard.pending;
  // Neither a job's name nor a URL holds a control character.
  name.assign(job).append(1, static_cast<char>(kind)).append(key) += '\n';
  if (sha256) name += sha256->bytes();
  const Time time = wall_time();
  auto found = pending.find(name);
  if (found == pending.end()) {
    if (!keeps_all_ && std::ssize(pending) >= traffic::retained_rows) return;
    found = pending.emplace(name, Seen{.first = time}).first;
  }
  ++found->second.requests;
  found->second.last = time;
}

TrafficLog::Totals TrafficLog::totals() {
  Totals sums{};
  for (Shard& shard : shards_) {
    const std::scoped_lock lock(shard.mutex);
    for (std::size_t outcome = 0; outcome < sums.size(); ++outcome) {
      sums[outcome].requests += shard.totals[outcome].requests;
      sums[outcome].bytes += shard.totals[outcome].bytes;
    }
  }
  return sums;
}

Result<void> TrafficLog::flush() {
  const std::scoped_lock one_at_a_time(flushing_);
  Result<void> written;
  for (Shard& shard : shards_) {
    std::unique_lock lock(shard.mutex);
    auto pending = std::exchange(shard.pending, {});
    lock.unlock();
    if (keeps_all_) {
      for (const auto& [name, seen] : pending) own_.insert_or_assign(name, seen);
    }
    while (!pending.empty() && written)
      written = store_.catalog().write(Durability::relaxed, traffic::note, take_batch(pending));
  }
  if (!written) return written;
  // A gap in the history chart is no reason to fail the flush.
  std::ignore = flush_history();
  return {};
}

std::vector<traffic::Item> TrafficLog::own_items() {
  const std::scoped_lock lock(flushing_);
  std::vector<traffic::Item> items;
  items.reserve(own_.size());
  for (const auto& [name, seen] : own_) items.push_back(item_of(name, seen));
  return items;
}

Result<void> TrafficLog::flush_history() {
  const Totals current = totals();
  const Result<eviction::Usage> usage = store_.catalog().read(eviction::usage);
  if (!usage) return usage.error();
  history::Period period = period_between(flushed_, current);
  period.time = wall_time();
  period.stored_bytes = usage->blob_bytes;
  // An idle mirror leaves its disk alone.
  const Result<bool> is_news = store_.catalog().read(history::is_news, period);
  if (!is_news) return is_news.error();
  if (*is_news) MM_TRY(store_.catalog().write(Durability::relaxed, history::note, period));
  flushed_ = current;
  return {};
}

}  // namespace mm
