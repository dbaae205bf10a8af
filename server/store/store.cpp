#include "server/store/store.h"

#include <fmt/format.h>

#include "server/store/activity.h"
#include "server/store/versions.h"

namespace mm {

std::string blob_key(const Sha256& sha256) { return "sha256:" + sha256.hex(); }

Result<std::unique_ptr<Store>> Store::open(Disk& disk, const fs::path& folder,
                                           const StoreSettings& settings) {
  Result<DataFolder> claimed = DataFolder::claim(disk, folder);
  if (!claimed) return claimed.error();
  Result<std::unique_ptr<Catalog>> catalog = Catalog::open(claimed->catalog());
  if (!catalog) return catalog.error();
  return std::unique_ptr<Store>(
      new Store(disk, std::move(*claimed), std::move(*catalog), settings));
}

Store::Store(Disk& disk, DataFolder folder, std::unique_ptr<Catalog> catalog,
             StoreSettings settings)
    : disk_(disk),
      folder_(std::move(folder)),
      settings_(settings),
      catalog_(std::move(catalog)),
      blobs_(disk_, folder_, *catalog_),
      partials_(disk_, folder_, *catalog_) {}

Result<void> Store::commit(const Partial& partial, const Filing& filing) {
  const Version& version = filing.version;
  const std::shared_lock committing(commits_);
  MM_TRY(disk_.sync(*partial.file));
  const auto held = blobs_.lock();
  MM_TRY(blobs_.publish(*partial.file, version.sha256, version.size,
                        version.visibility == Visibility::everyone));
  MM_TRY(partials_.remove(partial.name));
  return file(filing, Durability::full);
}

Result<bool> Store::reuse(const Filing& filing) {
  const Result<std::optional<Blob>> blob = blobs_.open(filing.version.sha256);
  if (!blob) return blob.error();
  const std::optional<Blob>& found = *blob;
  if (!found || found->status.size != filing.version.size) return false;

  const auto held = blobs_.lock();
  if (std::error_code evicted; !fs::exists(found->file.path(), evicted)) return false;
  if (filing.version.visibility == Visibility::everyone) MM_TRY(blobs_.make_public(*found));
  MM_TRY(file(filing, filing.learning == Learning::none ? Durability::relaxed : Durability::full));
  return true;
}

Result<void> Store::file(const Filing& filing, Durability durability) {
  const Result<bool> filed = catalog_->write(durability, versions::file, filing, wall_time());
  if (!filed) return filed.error();
  hooks_.on_changed(filing.version.key);
  if (*filed) return {};
  return Error{Errc::wrong_bytes, "another fetch of this URL has just given it a different hash",
               "ask again to get that one"};
}

Result<std::optional<Version>> Store::find_readable(const Sha256& sha256, const std::string& key) {
  Result<std::optional<Version>> version = catalog_->read(versions::readable, sha256, key);
  if (!version) return version;
  const Result<std::optional<Blob>> blob = blobs_.open(sha256);
  if (!blob) return blob.error();
  const std::optional<Blob>& found = *blob;
  if (!found) return std::nullopt;
  if (*version || !found->status.world_readable) return version;
  // The catalog has been lost, but the file is here and says who may read it.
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

Result<bool> Store::judge(const Sha256& sha256, const Blob& blob, const Sha256& found) {
  Result<bool> sound = blobs_.judge(sha256, blob, found);
  if (found == sha256) return sound;
  hooks_.on_changed(blob_key(sha256));
  MM_TRY(catalog_->read([&](Database& database) {
    for (Rows rows = database.query("SELECT key FROM versions WHERE sha256 = ?", sha256);
         rows.next();) {
      hooks_.on_changed(rows.text(0));
    }
  }));
  return sound;
}

Result<void> Store::note_event(const std::string& kind, const std::string& key,
                               const std::string& detail) {
  return catalog_->write(Durability::relaxed, activity::note_event,
                         activity::Event{wall_time(), kind, key, detail});
}

Result<void> Store::flush_uses() {
  const std::vector<Use> uses = hooks_.take_uses();
  if (uses.empty()) return {};
  return catalog_->write(Durability::relaxed, versions::note_uses, uses);
}

}  // namespace mm
