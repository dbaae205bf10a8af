#include "server/mirror/shelf.h"

#include "server/mirror/drawer.h"
#include "server/mirror/order.h"
#include "server/mirror/page_cache.h"
#include "server/mirror/reply.h"
#include "server/store/versions.h"

namespace mm {
namespace {

constexpr std::uint64_t largest_in_memory = 64 * kib;
// A look at a path for every hit would slow small hits down.
constexpr std::chrono::microseconds pause_between_looks{250};

bool is_as_it_was(const Result<FileStatus>& status, const Ready& ready) {
  return status && *status == ready.file_status;
}

std::string fields_of(const Version& version) {
  return fields_of(version.description, version.sha256, version.visibility);
}

}  // namespace

Shelf::Shelf(Store& store) : store_(store), drawers_(Drawer::per_shelf) {}

Shelf::~Shelf() = default;

Drawer& Shelf::drawer_of(std::string_view key) {
  return drawers_[TextHash()(key) % Drawer::per_shelf];
}

std::shared_ptr<const Ready> Shelf::find(std::string_view key, std::string_view audience) {
  return find(key, audience, true);
}

std::shared_ptr<const Ready> Shelf::find_for_hit(std::string_view key, std::string_view scope) {
  static thread_local Instant next_look;
  const Instant time = now();
  const bool is_due = time >= next_look;
  if (is_due) next_look = time + pause_between_looks;
  return find(key, scope, is_due);
}

std::shared_ptr<const Ready> Shelf::find(std::string_view key, std::string_view audience,
                                         bool is_thorough) {
  Drawer& drawer = drawer_of(key);
  Drawer::Kept kept = drawer.find(key, audience);
  if (kept.card) {
    std::shared_ptr<const Ready> ready = restore(*kept.card);
    if (ready) drawer.put_back(key, audience, ready, kept.generation);
    return ready;
  }
  if (!kept.ready || (!kept.ready->file && !is_thorough)) return std::move(kept.ready);
  const Ready& ready = *kept.ready;
  const Result<FileStatus> status =
      ready.file ? ready.file->status() : status_of(store_.blobs().path_of(ready.entry.version));
  if (is_as_it_was(status, ready)) return std::move(kept.ready);
  forget(key);
  return nullptr;
}

// The same checks as in prepare(), which is left to deal with whatever fails them.
std::shared_ptr<const Ready> Shelf::restore(const Card& card) const {
  auto ready = std::make_shared<Ready>(card.unpack());
  const Version& version = ready->entry.version;
  fs::path path = store_.blobs().path_of(version);
  Fd opened = page_cache::open(path.c_str());
  File file(std::move(opened), std::move(path));
  if (file.fd() < 0 || !is_as_it_was(file.status(), *ready)) return nullptr;
  ready->fields = fields_of(version);
  if (version.size > largest_in_memory) {
    store_.blobs().add_check(file, version.sha256, ready->blocks);
    ready->file = std::move(file);
    return ready;
  }
  ready->body.resize(version.size);
  const bool is_sound =
      page_cache::read(file, ready->body) && Sha256::of(ready->body) == version.sha256;
  return is_sound ? ready : nullptr;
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

Result<std::shared_ptr<const Ready>> Shelf::load_version(const std::string& key,
                                                         const Sha256& sha256) {
  const Result<std::optional<Version>> found =
      store_.catalog().read(versions::readable, sha256, key);
  if (!found) return found.error();
  if (!*found || (*found)->key != key) return nullptr;
  return prepare({.version = **found, .has_other_versions = true}, std::nullopt);
}

Result<std::shared_ptr<const Ready>> Shelf::prepare(const Entry& entry,
                                                    const std::optional<Sha256>& learned) {
  const Version& version = entry.version;
  Result<std::optional<Blob>> opened = store_.blobs().open(version.sha256);
  if (!opened) return opened.error();
  if (!*opened) return nullptr;
  Blob& blob = **opened;
  auto ready = std::make_shared<Ready>(Ready{.entry = entry,
                                             .learned = learned,
                                             .fields = fields_of(version),
                                             .file_status = blob.status,
                                             .tally = std::make_shared<Tally>()});
  ready->tally->version_id = version.id;
  if (version.size > largest_in_memory) {
    ready->file = std::move(blob.file);
    ready->blocks = std::move(blob.blocks);
    return ready;
  }

  ready->body.resize(version.size);
  MM_TRY(blob.file.read_unchecked(0, ready->body));
  if (const Sha256 found = Sha256::of(ready->body); found != version.sha256) {
    MM_TRY(store_.judge(version.sha256, blob, found));
    return nullptr;
  }
  return ready;
}

void Shelf::keep(const EntryKey& key, const std::shared_ptr<const Ready>& ready,
                 std::uint64_t as_of) {
  if (ready && changes_under_way_ == 0)
    drawer_of(key.key).keep({key.key, key.partition()}, ready, as_of);
}

std::uint64_t Shelf::generation(std::string_view key) { return drawer_of(key).generation(); }

void Shelf::forget(std::string_view key) { drawer_of(key).forget(key); }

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
  // In the order of the catalog's pages.
  std::ranges::sort(uses, {}, &Use::version_id);
  return uses;
}

}  // namespace mm
