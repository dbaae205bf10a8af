#include "server/mirror/cache/memory_cache.h"

#include <fcntl.h>
#include "common/text.h"
#include "server/mirror/cache/memory_cache_shard.h"
#include "server/mirror/fill/fill_spec.h"
#include "server/mirror/serve/reply.h"
#include "server/store/versions.h"

namespace mm {
namespace {

constexpr std::uint64_t largest_in_memory = 64 * kib;
// A stat() for every hit would slow small hits down.
constexpr std::chrono::microseconds pause_between_looks{250};

// A small file that is seldom asked for would only push out another.
bool is_worth_keeping_open(const OpenEntry& open_entry) {
  return open_entry.file || wall_time() < open_entry.record->used_at.load() + 100ms;
}

bool is_as_it_was(const Result<FileStatus>& status, const OpenEntry& open_entry) {
  return status && *status == open_entry.record->file_status;
}

}  // namespace

MemoryCache::MemoryCache(Store& store) : store_(store), shards_(MemoryCacheShard::shard_count) {}

MemoryCache::~MemoryCache() = default;

MemoryCacheShard& MemoryCache::shard_of(std::string_view key) {
  return shards_[TextHash()(key) % MemoryCacheShard::shard_count];
}

std::shared_ptr<const OpenEntry> MemoryCache::find(std::string_view key,
                                                   std::string_view auth_scope) {
  return find(key, auth_scope, Look::thorough);
}

std::shared_ptr<const OpenEntry> MemoryCache::find_for_hit(std::string_view key,
                                                           std::string_view scope) {
  static thread_local Instant next_look;
  const Instant time = now();
  const bool is_due = time >= next_look;
  if (is_due) next_look = time + pause_between_looks;
  return find(key, scope, is_due ? Look::thorough : Look::quick);
}

std::shared_ptr<const OpenEntry> MemoryCache::find(std::string_view key,
                                                   std::string_view auth_scope, Look look) {
  MemoryCacheShard& shard = shard_of(key);
  MemoryCacheShard::Kept kept = shard.find(key, auth_scope);
  if (kept.record) {
    std::shared_ptr<const OpenEntry> open_entry = reopen(std::move(kept.record), look);
    if (open_entry && is_worth_keeping_open(*open_entry))
      shard.promote(key, auth_scope, open_entry, kept.generation);
    return open_entry;
  }
  if (!kept.open_entry || (!kept.open_entry->file && look == Look::quick))
    return std::move(kept.open_entry);
  const OpenEntry& open_entry = *kept.open_entry;
  const Result<FileStatus> status =
      open_entry.file ? open_entry.file->status() : status_of(open_entry.record->path);
  if (is_as_it_was(status, open_entry)) return std::move(kept.open_entry);
  forget(key);
  return nullptr;
}

// Returns null on any failure, and leaves prepare() to handle it.
std::shared_ptr<const OpenEntry> MemoryCache::reopen(std::shared_ptr<const EntryRecord> record,
                                                     Look look) const {
  auto open_entry = std::make_shared<OpenEntry>(std::move(record));
  const Version& version = open_entry->entry.version;
  const EntryRecord& kept = *open_entry->record;
  const bool is_large = version.size > largest_in_memory;
  // The path of a small file is not needed again, and is slow to parse.
  Fd opened = look == Look::blocking ? Fd(::open(kept.path.c_str(), O_RDONLY | O_CLOEXEC))
                                     : open_if_cached(kept.path.c_str());
  File file(std::move(opened), is_large ? fs::path(kept.path) : fs::path());
  if (file.fd() < 0 || !is_as_it_was(file.status(), *open_entry)) return nullptr;
  if (is_large) {
    store_.blobs().add_check(file, version.sha256, kept.blocks);
    open_entry->file = std::move(file);
    return open_entry;
  }
  open_entry->body.resize(version.size);
  const bool is_read = look == Look::blocking ? file.read_unchecked(0, open_entry->body).has_value()
                                              : file.read_if_cached(0, open_entry->body);
  return is_read && checksum_of(open_entry->body) == kept.checksum ? open_entry : nullptr;
}

Result<Found> MemoryCache::load(const EntryKey& key) {
  // A file that has only left the page cache needs no SQL.
  if (const auto open_entry = find(key.key, key.partition(), Look::blocking))
    return Found{{open_entry->entry, open_entry->record->learned}, open_entry};
  const std::uint64_t as_of = generation(key.key);
  const Result<KeyRecord> known = store_.catalog().read(versions::record_of_key, key);
  if (!known) return known.error();
  if (!known->entry) return Found{*known};
  const Result<std::shared_ptr<const OpenEntry>> open_entry =
      prepare(*known->entry, known->learned);
  if (!open_entry) return open_entry.error();
  keep(key, *open_entry, as_of);
  return Found{*known, *open_entry};
}

Result<std::shared_ptr<const OpenEntry>> MemoryCache::load_blob(const Sha256& sha256) {
  const EntryKey key{blob_key(sha256)};
  const std::uint64_t as_of = generation(key.key);
  const Result<std::optional<Version>> found = store_.find_readable(sha256, key.key);
  if (!found) return found.error();
  if (!*found) return nullptr;
  Entry entry{found->value_or(Version())};
  entry.version.description.status = 200;
  entry.version.description.etag = etag_of(sha256);
  // The hash names the bytes as stored, so no header may lead a client to decode them.
  entry.version.description.headers = {};
  Result<std::shared_ptr<const OpenEntry>> open_entry = prepare(entry, std::nullopt);
  if (open_entry) keep(key, *open_entry, as_of);
  return open_entry;
}

Result<std::shared_ptr<const OpenEntry>> MemoryCache::load_version(const std::string& key,
                                                                   const Sha256& sha256) {
  const Result<std::optional<Version>> found =
      store_.catalog().read(versions::readable, sha256, key);
  if (!found) return found.error();
  if (!*found || (*found)->key != key) return nullptr;
  return prepare({.version = **found, .has_other_versions = true}, std::nullopt);
}

Result<std::shared_ptr<const OpenEntry>> MemoryCache::load_unchecked(const std::string& key,
                                                                     const Sha256& sha256) {
  const Result<std::optional<Version>> found =
      store_.catalog().read(versions::with_hash, key, sha256);
  if (!found) return found.error();
  if (!*found) return nullptr;
  return prepare({.version = **found, .has_other_versions = true}, std::nullopt);
}

Result<std::shared_ptr<const OpenEntry>> MemoryCache::prepare(
    const Entry& entry, const std::optional<Sha256>& learned) {
  const Version& version = entry.version;
  Result<std::optional<Blob>> opened = store_.blobs().open(version.sha256);
  if (!opened) return opened.error();
  if (!*opened) return nullptr;
  Blob& blob = **opened;
  const auto record = std::make_shared<EntryRecord>();
  record->entry = entry;
  record->learned = learned;
  record->fields = fields_of(version.description, version.sha256, version.visibility);
  record->fields.shrink_to_fit();
  record->file_status = blob.status;
  record->path = blob.file.path();
  auto open_entry = std::make_shared<OpenEntry>(record);
  if (version.size > largest_in_memory) {
    record->blocks = std::move(blob.blocks);
    open_entry->file = std::move(blob.file);
    return open_entry;
  }
  open_entry->body.resize(version.size);
  MM_TRY(blob.file.read_unchecked(0, open_entry->body));
  if (const Sha256 found = Sha256::of(open_entry->body); found != version.sha256) {
    MM_TRY(store_.record_check(version.sha256, blob, found));
    return nullptr;
  }
  record->checksum = checksum_of(open_entry->body);
  return open_entry;
}

void MemoryCache::keep(const EntryKey& key, const std::shared_ptr<const OpenEntry>& open_entry,
                       std::uint64_t as_of) {
  if (open_entry && changes_under_way_ == 0)
    shard_of(key.key).keep({key.key, key.partition()}, open_entry, as_of);
}

std::uint64_t MemoryCache::generation(std::string_view key) { return shard_of(key).generation(); }

void MemoryCache::forget(std::string_view key) { shard_of(key).forget(key); }

// During the change nothing is cached, so lookups read the catalog, whose transaction is atomic.
Result<void> MemoryCache::change_together(const std::vector<std::string>& keys,
                                          const std::function<Result<void>()>& change) {
  ++changes_under_way_;
  for (const std::string& key : keys) forget(key);
  Result<void> changed = change();
  for (const std::string& key : keys) forget(key);
  --changes_under_way_;
  return changed;
}

void MemoryCache::note_hit(const OpenEntry& open_entry, Time now) {
  open_entry.record->used_at.store(now, std::memory_order_relaxed);
  if (open_entry.record->hits.fetch_add(1) != 0) return;
  const std::scoped_lock lock(used_mutex_);
  used_.push_back(open_entry.record);
}

std::vector<AccessRecord> MemoryCache::take_accesses() {
  std::unique_lock lock(used_mutex_);
  const auto used = std::exchange(used_, {});
  lock.unlock();
  std::vector<AccessRecord> uses;
  uses.reserve(used.size());
  for (const std::shared_ptr<const EntryRecord>& record : used) {
    uses.push_back({record->entry.version.id, record->hits.exchange(0), record->used_at.load()});
  }
  // In the order of the catalog's pages.
  std::ranges::sort(uses, {}, &AccessRecord::version_id);
  return uses;
}

}  // namespace mm
