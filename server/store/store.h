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

// What the store needs to know from above, and has to tell. Called on any thread.
struct StoreHooks {
  eviction::IsMapped is_mapped = [](const std::string&) { return false; };
  std::function<std::vector<AccessRecord>()> take_uses = [] { return std::vector<AccessRecord>(); };
  std::function<void(const std::string& key)> on_changed = [](const std::string&) {};
  // Without a map file there is no telling what has left the map, so whatever was mapped stays.
  bool knows_map = true;
  // A command's map may be another project's, so it gives up what was mapped only to `gc`.
  bool is_guest = false;

  // With a bucket: whether a key's first hash is the one that the fleet has agreed on. May block.
  std::function<Result<void>(const std::string& key, const Sha256& sha256)> claim;
  // With a bucket: whether it has this blob now. If not, its upload is due again. May block.
  std::function<Result<bool>(const Sha256& sha256, std::uint64_t size)> is_in_bucket;
};

Error claimed_otherwise(const Sha256& fleets);
Error learned_otherwise();

struct GcOptions {
  bool dry_run = false;
  std::optional<std::uint64_t> max_size;  // In place of the setting.
  bool is_routine = false;                // Nobody has asked for it.
};

// What gc has removed, or would.
struct GcPlan {
  std::vector<AbandonedPartial> partials;
  std::vector<eviction::Victim> victims;
};

// What a partial needs room for.
struct Growth {
  std::uint64_t bytes = 0;            // Those that it has, and those that are about to be written.
  std::optional<std::uint64_t> size;  // What its sender says that it will have in the end.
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

  // While one lives, its key counts as mapped. It spans the time from storing a file to recording
  // its mapping. Does not block.
  using EvictionLease = std::shared_ptr<const void>;
  [[nodiscard]] EvictionLease hold(const std::string& key);
  [[nodiscard]] bool is_held(const std::string& key) const;
  [[nodiscard]] bool is_mapped(const std::string& key) const;
  [[nodiscard]] bool must_keep(const blob_rows::Holder& holder) const;

  // Returns how many bytes the partial may now hold, evicting if it must. Only a share of the cache
  // goes for a file of unknown size, or for bytes that are only announced. Errc::no_space if the
  // file cannot be stored.
  Result<std::uint64_t> make_room(Partial& partial, const Growth& growth);

  // Makes a finished partial the version that is stored. Durable on return.
  Result<void> commit(const Partial& partial, const NewVersion& new_version);
  // The same for bytes that are stored already. False if they are not.
  Result<bool> reuse(const NewVersion& new_version);
  // The same for bytes that are in the bucket. `is_recorded` if their record has nothing to learn.
  Result<void> insert_absent(const NewVersion& new_version, bool is_recorded);
  // Those three begin with this, which has a fleet agree on a first hash.
  Result<void> claim(const NewVersion& new_version);

  // A stored version with these bytes that anyone who knows `key` may read.
  Result<std::optional<Version>> find_readable(const Sha256& sha256, const std::string& key);

  Result<void> revoke(const EntryKey& key);
  // Takes the hash that a stored file was found to have. False if the file was quarantined.
  Result<bool> record_check(const Sha256& sha256, const Blob& blob, const Sha256& found);
  // Tells those above that what they hold of this blob is out of date.
  Result<void> invalidate(const Sha256& sha256);
  void invalidate(const std::string& key) const { hooks_.on_changed(key); }
  Result<void> note_event(EventKind kind, const std::string& key, const std::string& detail);
  Result<void> flush_uses();

  // Clears expired partials away, and evicts until the limits hold.
  Result<GcPlan> gc(const GcOptions& how);
  Result<void> gc();
  Result<void> evict(const eviction::Victim& victim);

  [[nodiscard]] const DataFolder& folder() const { return folder_; }
  [[nodiscard]] const StoreSettings& settings() const { return settings_; }
  [[nodiscard]] Disk& disk() { return disk_; }
  [[nodiscard]] Catalog& catalog() { return *catalog_; }
  [[nodiscard]] Blobs& blobs() { return blobs_; }
  [[nodiscard]] Partials& partials() { return partials_; }

 private:
  Store(Disk& disk, DataFolder folder, std::unique_ptr<Catalog> catalog, StoreSettings settings);

  Result<void> file(const NewVersion& new_version, Durability durability,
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
  std::mutex space_mutex_;
  std::shared_mutex commits_;  // Shared by each commit, so that they can be waited for.
  std::atomic<bool> marks_outdated_ = true;
  mutable std::mutex holds_mutex_;
  std::multiset<std::string> holds_;
};

}  // namespace mm
