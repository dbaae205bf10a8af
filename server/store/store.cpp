#include "server/store/store.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "server/store/activity.h"
#include "server/store/private_files.h"
#include "server/store/upload_queue.h"
#include "server/store/versions.h"

namespace mm {

Error claimed_otherwise(const Sha256& fleets) {
  return {Errc::conflict, "the fleet holds this URL to other bytes, with SHA-256 " + fleets.hex(),
          "ask again to get those"};
}

Error learned_otherwise() {
  return {Errc::wrong_bytes, "another fetch of this URL has just given it a different hash",
          "ask again to get that one"};
}

Result<std::unique_ptr<Store>> Store::open(Disk& disk, const fs::path& folder,
                                           const StoreSettings& settings, Role role,
                                           const PrivateRoots& roots) {
  Result<DataFolder> claimed = DataFolder::claim(disk, folder, role, roots);
  if (!claimed) return claimed.error();
  if (std::error_code error; !fs::exists(claimed->catalog(), error) &&
                             !fs::is_empty(claimed->main().blobs(), error) && !error) {
    spdlog::warn(
        "{} is missing, so the stored files have no URLs and no hash is learned; if there is a "
        "backup, stop and put it there",
        claimed->catalog().string());
  }
  Result<std::unique_ptr<Catalog>> catalog =
      Catalog::open(claimed->catalog(), claimed->locks().catalog);
  if (!catalog) return catalog.error();
  std::unique_ptr<Store> store(new Store(disk, std::move(*claimed), std::move(*catalog), settings));
  if (store->folder().is_servers()) return store;
  // Only a warning, so that `gc` can run on a full disk.
  if (const Result<void> settled = settle_private_files(*store); !settled) {
    spdlog::warn("{} may still hold private files: {}", folder.string(), settled.error().message());
  }
  return store;
}

Store::Store(Disk& disk, DataFolder folder, std::unique_ptr<Catalog> catalog,
             StoreSettings settings)
    : disk_(disk),
      folder_(std::move(folder)),
      settings_(settings),
      catalog_(std::move(catalog)),
      blobs_(disk_, folder_, *catalog_,
             [this](const Sha256& sha256) { std::ignore = invalidate(sha256); }),
      partials_(disk_, folder_, *catalog_) {}

Result<void> Store::commit(const Partial& partial, const NewVersion& new_version) {
  const Version& version = new_version.version;
  MM_TRY(claim(new_version));
  const std::shared_lock committing(commits_);
  MM_TRY(disk_.sync(*partial.file));
  const Result<FileStatus> status = partial.file->status();
  if (!status) return status.error();
  if (status->size != version.size) {
    return Error{Errc::disk,
                 fmt::format("{} has {} bytes, not {}", partial.file->path().string(), status->size,
                             version.size),
                 "ask again"};
  }
  const Result<BlockChecksums> checksums = partial.checksums.finish(*partial.file, version.size);
  if (!checksums) return checksums.error();
  const auto held = blobs_.lock();
  MM_TRY(blobs_.publish(*partial.file, new_version));
  MM_TRY(partials_.remove(partial.name));
  return insert(new_version, Durability::full, [&](Database& database) {
    blob_rows::mark(database, version.sha256, wall_time());
    blob_rows::put_checksums(database, version.sha256, *checksums);
  });
}

Result<bool> Store::reuse(const NewVersion& new_version) {
  const Result<std::optional<Blob>> blob = blobs_.open(new_version.version.sha256);
  if (!blob) return blob.error();
  const std::optional<Blob>& found = *blob;
  if (!found || found->status.size != new_version.version.size) return false;
  MM_TRY(claim(new_version));

  const auto held = blobs_.lock();
  if (std::error_code evicted; !fs::exists(found->file.path(), evicted)) return false;
  if (new_version.version.visibility == Visibility::everyone)
    MM_TRY(blobs_.make_public(new_version.version.sha256, *found));
  if (new_version.hash_policy != HashPolicy::none) {
    // A commit that failed half-way may have left the blob under a name that is not yet durable.
    const fs::path folder = blobs_.path_of(new_version.version.sha256).parent_path();
    MM_TRY(disk_.sync_directory(folder));
    MM_TRY(disk_.sync_directory(folder.parent_path()));
  }
  MM_TRY(insert(new_version, new_version.hash_policy == HashPolicy::none ? Durability::relaxed
                                                                         : Durability::full));
  return true;
}

Result<void> Store::insert_absent(const NewVersion& new_version, bool is_recorded) {
  MM_TRY(claim(new_version));
  return insert(new_version, Durability::relaxed, [&](Database& database) {
    const KeyRecord known =
        versions::record_of_key(database, {new_version.version.key, "", new_version.scope});
    upload_queue::mark_uploaded(database, known.entry->version.id, is_recorded);
  });
}

Result<void> Store::claim(const NewVersion& new_version) {
  MM_TRY(hooks_.check_allowed(new_version.version));
  if (!hooks_.claim || new_version.hash_policy != HashPolicy::if_first ||
      !new_version.scope.empty())
    return {};
  const Result<KeyRecord> known =
      catalog_->read(versions::record_of_key, EntryKey{new_version.version.key});
  if (!known) return known.error();
  if (!known->learned) return hooks_.claim(new_version.version.key, new_version.version.sha256);
  return known->learned == new_version.version.sha256 ? Result<void>()
                                                      : claimed_otherwise(*known->learned);
}

Result<void> Store::insert(const NewVersion& new_version, Durability durability,
                           const std::function<void(Database&)>& alongside) {
  const Result<bool> is_inserted = catalog_->write(durability, [&](Database& database) {
    if (!versions::insert(database, new_version, wall_time())) return false;
    if (alongside) alongside(database);
    return true;
  });
  if (!is_inserted) return is_inserted.error();
  hooks_.on_changed(new_version.version.key);
  if (*is_inserted) return {};
  return learned_otherwise();
}

Result<std::optional<Version>> Store::find_readable(const Sha256& sha256, const std::string& key) {
  Result<std::optional<Version>> version = catalog_->read(versions::readable, sha256, key);
  if (!version) return version;
  const Result<std::optional<Blob>> blob = blobs_.open(sha256);
  if (!blob) return blob.error();
  const std::optional<Blob>& found = *blob;
  if (!found) return std::nullopt;
  const bool is_in_data_folder = &folder_.area_of(found->file.path()) == &folder_.main();
  if (*version || !found->status.world_readable || !is_in_data_folder) return version;
  // A copied file may have lost its mode, so the catalog takes precedence.
  const Result<std::vector<blob_rows::Holder>> holders = catalog_->read(blob_rows::holders, sha256);
  if (!holders) return holders.error();
  if (!holders->empty()) return std::nullopt;
  // The catalog has been lost, but the file's mode shows that it is public.
  return std::optional(Version{
      .sha256 = sha256,
      .size = found->status.size,
      .description = {.last_modified =
                          std::chrono::floor<std::chrono::seconds>(found->status.modified)}});
}

Result<void> Store::revoke(const EntryKey& key) {
  Result<void> revoked = catalog_->write(Durability::full, versions::revoke, key);
  hooks_.on_changed(key.key);
  return revoked;
}

Result<bool> Store::record_check(const Sha256& sha256, const Blob& blob, const Sha256& found) {
  if (found == sha256) return true;
  std::ignore = blobs_.quarantine(sha256, blob.file, "no longer has that hash");
  MM_TRY(invalidate(sha256));
  return false;
}

Result<void> Store::invalidate(const Sha256& sha256) {
  hooks_.on_changed(blob_key(sha256));
  const Result<std::vector<blob_rows::Holder>> holders = catalog_->read(blob_rows::holders, sha256);
  if (!holders) return holders.error();
  for (const blob_rows::Holder& holder : *holders) hooks_.on_changed(holder.key);
  return {};
}

Result<void> Store::note_event(EventKind kind, const std::string& key, const std::string& detail) {
  return catalog_->write(Durability::relaxed, activity::note_event,
                         activity::NewEvent{wall_time(), kind, key, detail});
}

Result<void> Store::flush_accesses() {
  const std::vector<AccessRecord> uses = hooks_.take_accesses();
  if (uses.empty()) return {};
  return catalog_->write(Durability::relaxed, versions::note_accesses, uses);
}

}  // namespace mm
