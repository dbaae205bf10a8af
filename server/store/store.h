#pragma once

#include <atomic>
#include <shared_mutex>

#include "server/store/blob_rows.h"
#include "server/store/blobs.h"
#include "server/store/event_kind.h"
#include "server/store/eviction.h"
#include "server/store/partials.h"
#include "server/store/records.h"

namespace mm {

// The store's callbacks into the layers above it. Called on any thread.
struct StoreHooks {
  eviction::IsMapped is_mapped = [](const std::string&) { return false; };
  std::function<std::vector<AccessRecord>()> take_accesses = [] {
    return std::vector<AccessRecord>();
  };
  std::function<void(const std::string& key)> on_changed = [](const std::string&) {};
  // Reads what the maps of other projects on this data folder need. Blocks.
  std::function<Result<eviction::IsMapped>()> read_other_maps = [] {
    return eviction::IsMapped([](const std::string&) { return false; });
  };
  // False without a map file. What has left the map is then unknown, so whatever was mapped stays.
  bool knows_map = true;
  // True for a command. Its map may be another project's, so only `gc` evicts what was mapped.
  bool is_short_lived = false;

  // Fails if the version's key or its bytes are banned. Does not block.
  std::function<Result<void>(const Version&)> check_allowed = [](const Version&) {
    return Result<void>();
  };
  // With a bucket: fails unless a key's first hash is the one the fleet agrees on. May block.
  std::function<Result<void>(const std::string& key, const Sha256& sha256)> claim;
  // With a bucket: true if it has this blob now. If not, the upload is queued again. May block.
  eviction::IsInBucket is_in_bucket;
};

Error claimed_otherwise(const Sha256& fleets);
Error learned_otherwise();

struct GcOptions {
  bool dry_run = false;
  std::optional<std::uint64_t> max_size;  // Overrides the setting.
  bool is_routine = false;                // True if automatic, not requested by a user.
};

// What gc has removed, or would.
struct GcPlan {
  std::vector<AbandonedPartial> partials;
  std::vector<eviction::Victim> victims;
};

// How much space a partial needs.
struct Growth {
  std::uint64_t bytes = 0;            // The bytes written so far, plus those about to be written.
  std::optional<std::uint64_t> size;  // The final size, if the sender announced one.
};

// Keeps the files of a data folder and its catalog in step. Every call blocks.
class Store {
 public:
  static Result<std::unique_ptr<Store>> open(Disk& disk, const fs::path& folder,
                                             const StoreSettings& settings,
                                             Role role = Role::server,
                                             const PrivateRoots& roots = {});

  // Before any other thread uses the store.
  void attach(StoreHooks hooks) { hooks_ = std::move(hooks); }
  void note_map_changed() { marks_outdated_ = true; }

  // While a lease lives, its key counts as mapped. A lease spans the time from storing a file to
  // recording its mapping. Does not block.
  using EvictionLease = std::shared_ptr<const void>;
  [[nodiscard]] EvictionLease hold(const std::string& key);
  [[nodiscard]] bool is_held(const std::string& key) const;
  [[nodiscard]] bool is_mapped(const std::string& key) const;
  [[nodiscard]] bool must_keep(const blob_rows::Holder& holder) const;

  // Returns how many bytes the partial may now hold, evicting if necessary. Only a share of the
  // cache is evicted for a file of unknown size, or for bytes that are only announced.
  // Errc::no_space if the file cannot be stored.
  Result<std::uint64_t> make_room(Partial& partial, const Growth& growth);

  // Stores a finished partial as the new version. Durable on return.
  Result<void> commit(const Partial& partial, const NewVersion& new_version);
  // Like commit(), for a blob that is already stored. False if the blob is not stored.
  Result<bool> reuse(const NewVersion& new_version);
  // Like commit(), for a blob in the bucket. `is_recorded`: the bucket's record is up to date.
  Result<void> insert_absent(const NewVersion& new_version, bool is_recorded);
  // Has the fleet agree on a key's first hash. The three calls above begin with this.
  Result<void> claim(const NewVersion& new_version);

  // A stored version with these bytes that anyone who knows `key` may read.
  Result<std::optional<Version>> find_readable(const Sha256& sha256, const std::string& key);

  Result<void> revoke(const EntryKey& key);
  // Records the hash that a stored file was found to have. False if the file was quarantined.
  Result<bool> record_check(const Sha256& sha256, const Blob& blob, const Sha256& found);
  // Tells the layers above that their cached copies of this blob are out of date.
  Result<void> invalidate(const Sha256& sha256);
  void invalidate(const std::string& key) const { hooks_.on_changed(key); }
  Result<void> note_event(EventKind kind, const std::string& key, const std::string& detail);
  Result<void> flush_accesses();

  // Removes expired partials, and evicts until the limits hold.
  Result<GcPlan> gc(const GcOptions& how);
  Result<void> evict(const eviction::Victim& victim);

  [[nodiscard]] const DataFolder& folder() const { return folder_; }
  [[nodiscard]] const StoreSettings& settings() const { return settings_; }
  [[nodiscard]] Disk& disk() { return disk_; }
  [[nodiscard]] Catalog& catalog() { return *catalog_; }
  [[nodiscard]] Blobs& blobs() { return blobs_; }
  [[nodiscard]] Partials& partials() { return partials_; }

 private:
  Store(Disk& disk, DataFolder folder, std::unique_ptr<Catalog> catalog, StoreSettings settings);

  Result<void> insert(const NewVersion& new_version, Durability durability,
                      const std::function<void(Database&)>& alongside = nullptr);
  Result<std::uint64_t> shortfall(const StoreSettings& limits, std::uint64_t wanted);
  Result<std::vector<eviction::Victim>> choose_victims(std::uint64_t bytes, bool is_routine);
  Result<GcPlan> plan_gc(std::uint64_t bytes, bool is_routine);
  Result<void> remove(const GcPlan& gc_plan);
  Result<std::optional<GcPlan>> plan_room(std::uint64_t wanted);
  Result<bool> is_within_share(const GcPlan& gc_plan, std::uint64_t speculative);
  Result<bool> reserve(Partial& partial, std::uint64_t room, const Growth& growth,
                       bool is_speculative);
  Result<bool> grow(Partial& partial, const Growth& growth);
  Result<bool> has_room_outside(const Partial& partial, std::uint64_t wanted);

  Disk& disk_;
  const DataFolder folder_;
  const StoreSettings settings_;
  std::unique_ptr<Catalog> catalog_;
  Blobs blobs_;
  Partials partials_;
  StoreHooks hooks_;
  std::shared_mutex commits_;  // Each commit holds it shared, so locking it waits for them all.
  std::atomic<bool> marks_outdated_ = true;
  mutable std::mutex holds_mutex_;
  std::multiset<std::string> holds_;
};

}  // namespace mm
