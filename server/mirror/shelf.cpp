#include "server/mirror/shelf.h"

#include <sys/resource.h>

#include "server/mirror/order.h"
#include "server/mirror/reply.h"
#include "server/store/versions.h"

namespace mm {
namespace {

constexpr std::uint64_t largest_in_memory = 64 * kib;
constexpr std::size_t shard_capacity = 8 * mib;

// All 16 shards together hold at most 256, and leave most descriptors to the clients.
std::size_t files_per_shard() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  return std::clamp<rlim_t>(files.rlim_cur / 4 / 16, 1, 16);
}

std::size_t weight_of(const Ready& ready) {
  static const std::size_t open_file = shard_capacity / files_per_shard();
  return ready.blob ? open_file : ready.body.size() + 2 * kib;
}

bool is_intact(const Ready& ready) {
  if (!ready.blob) return true;
  const Result<FileStatus> status = ready.blob->file.status();
  return status && *status == ready.blob->status;
}

}  // namespace

void Shelf::Shard::erase(Slots::iterator slot) {
  const auto [first, last] = by_key.equal_range(slot->key.key);
  by_key.erase(std::find_if(first, last, [&](const auto& item) { return item.second == slot; }));
  weight -= weight_of(*slot->ready);
  slots.erase(slot);
}

Shelf::Shard& Shelf::shard_of(std::string_view key) {
  return shards_.at(TextHash()(key) % shards_.size());
}

std::shared_ptr<const Ready> Shelf::find(std::string_view key, std::string_view audience) {
  Shard& shard = shard_of(key);
  std::unique_lock lock(shard.mutex);
  for (auto [item, last] = shard.by_key.equal_range(key); item != last; ++item) {
    if (item->second->key.audience != audience) continue;
    shard.slots.splice(shard.slots.begin(), shard.slots, item->second);
    std::shared_ptr<const Ready> ready = item->second->ready;
    lock.unlock();
    if (is_intact(*ready)) return ready;
    forget(key);
    break;
  }
  return nullptr;
}

Result<Found> Shelf::load(const EntryKey& key) {
  const std::uint64_t as_of = generation(key.key);
  const Result<Knowledge> known = store_.catalog().read(versions::knowledge_of, key);
  if (!known) return known.error();
  if (!known->entry) return Found{*known};
  const Result<std::shared_ptr<const Ready>> ready = prepare(*known->entry, known->learned);
  if (!ready) return ready.error();
  keep(key, *ready, as_of);
  return Found{*known, *ready};
}

Result<std::shared_ptr<const Ready>> Shelf::load_blob(const Sha256& sha256) {
  const EntryKey key{blob_key(sha256)};
  const std::uint64_t as_of = generation(key.key);
  const Result<std::optional<Version>> found = store_.find_readable(sha256, key.key);
  if (!found) return found.error();
  if (!*found) return nullptr;
  Entry entry{found->value_or(Version())};
  entry.version.description.status = 200;
  entry.version.description.etag = etag_of(sha256);
  // The hash names the bytes as they lie, so no client may be led to decode them.
  entry.version.description.headers = {};
  Result<std::shared_ptr<const Ready>> ready = prepare(entry, std::nullopt);
  if (ready) keep(key, *ready, as_of);
  return ready;
}

Result<std::shared_ptr<const Ready>> Shelf::prepare(const Entry& entry,
                                                    const std::optional<Sha256>& learned) {
  const Version& version = entry.version;
  Result<std::optional<Blob>> opened = store_.blobs().open(version.sha256);
  if (!opened) return opened.error();
  auto ready = std::make_shared<Ready>();
  ready->learned = learned;
  ready->tally = std::make_shared<Tally>();
  ready->tally->version_id = version.id;
  ready->entry = entry;
  ready->fields = fields_of(version.description, version.sha256, version.visibility);
  ready->blob = std::move(*opened);
  if (!ready->blob) return nullptr;
  if (version.size > largest_in_memory) return ready;

  ready->body.resize(version.size);
  MM_TRY(ready->blob->file.read(0, ready->body));
  if (const Sha256 found = Sha256::of(ready->body); found != version.sha256) {
    MM_TRY(store_.judge(version.sha256, *ready->blob, found));
    return nullptr;
  }
  ready->blob.reset();
  return ready;
}

void Shelf::keep(const EntryKey& key, const std::shared_ptr<const Ready>& ready,
                 std::uint64_t as_of) {
  Shard& shard = shard_of(key.key);
  const std::scoped_lock lock(shard.mutex);
  if (!ready || shard.generation != as_of || changes_under_way_ > 0) return;
  for (auto [item, last] = shard.by_key.equal_range(key.key); item != last; ++item) {
    if (item->second->key.audience == key.audience) return;
  }
  shard.slots.push_front({key, ready});
  shard.by_key.emplace(shard.slots.front().key.key, shard.slots.begin());
  shard.weight += weight_of(*ready);
  while (shard.weight > shard_capacity) shard.erase(std::prev(shard.slots.end()));
}

std::uint64_t Shelf::generation(std::string_view key) {
  Shard& shard = shard_of(key);
  const std::scoped_lock lock(shard.mutex);
  return shard.generation;
}

void Shelf::forget(std::string_view key) {
  Shard& shard = shard_of(key);
  const std::scoped_lock lock(shard.mutex);
  ++shard.generation;
  for (auto item = shard.by_key.find(key); item != shard.by_key.end();
       item = shard.by_key.find(key)) {
    shard.erase(item->second);
  }
}

// Meanwhile they come from the catalog alone, whose transaction does the rest.
Result<void> Shelf::change_together(const std::vector<std::string>& keys,
                                    const std::function<Result<void>()>& change) {
  ++changes_under_way_;
  for (const std::string& key : keys) forget(key);
  Result<void> changed = change();
  for (const std::string& key : keys) forget(key);
  --changes_under_way_;
  return changed;
}

void Shelf::note_hit(const Ready& ready, Time now) {
  ready.tally->used_at.store(now, std::memory_order_relaxed);
  if (ready.tally->hits.fetch_add(1) != 0) return;
  const std::scoped_lock lock(used_mutex_);
  used_.push_back(ready.tally);
}

std::vector<Use> Shelf::take_uses() {
  std::unique_lock lock(used_mutex_);
  const auto used = std::exchange(used_, {});
  lock.unlock();
  std::vector<Use> uses;
  uses.reserve(used.size());
  for (const std::shared_ptr<Tally>& tally : used) {
    uses.push_back({tally->version_id, tally->hits.exchange(0), tally->used_at.load()});
  }
  return uses;
}

}  // namespace mm
