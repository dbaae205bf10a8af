#include "server/store/orphans.h"

namespace mm {
namespace {

std::uint64_t size_of(const fs::path& file) {
  std::error_code error;
  const std::uint64_t size = fs::file_size(file, error);
  return error ? 0 : size;
}

Result<bool> is_unclaimed(Store& store, const Sha256& sha256) {
  const auto held = store.blobs().lock();  // Otherwise the blob could be in mid-commit.
  const auto holders = store.catalog().read(blob_rows::holders, sha256);
  if (!holders) return holders.error();
  std::error_code ignored;
  return holders->empty() && !store.is_mapped(blob_key(sha256)) &&
         fs::exists(store.blobs().path_of(sha256), ignored);
}

}  // namespace

Result<std::vector<Orphan>> damaged_copies(Store& store) {
  std::vector<Orphan> found;
  for (const FileArea& area : store.folder().areas()) {
    const Result<std::vector<Sha256>> files = hashes_in(area.damaged());
    if (!files) return files.error();
    for (const Sha256& sha256 : *files) {
      const Result<std::optional<blob_rows::Row>> row =
          store.catalog().read(blob_rows::find, sha256);
      if (!row) return row.error();
      const bool is_stored = *row && (*row)->verified_at > blob_rows::unverified;
      found.push_back({is_stored ? Orphan::Kind::replaced : Orphan::Kind::damaged, sha256,
                       size_of(area.damaged() / sha256.hex())});
    }
  }
  return found;
}

Result<std::vector<Orphan>> unclaimed_blobs(Store& store, const std::string& prefix) {
  const Result<std::vector<Sha256>> files = store.blobs().list(prefix);
  if (!files) return files.error();
  std::vector<Orphan> found;
  for (const Sha256& sha256 : *files) {
    const Result<bool> unclaimed = is_unclaimed(store, sha256);
    if (!unclaimed) return unclaimed.error();
    if (*unclaimed) {
      found.push_back({Orphan::Kind::unclaimed, sha256, size_of(store.blobs().path_of(sha256))});
    }
  }
  return found;
}

Result<void> remove_orphan(Store& store, const Orphan& orphan) {
  if (orphan.kind != Orphan::Kind::unclaimed) {
    return store.disk().remove(store.folder().locate(FileArea().damaged() / orphan.sha256.hex()));
  }
  const auto held = store.blobs().lock();
  const Result<bool> unclaimed = is_unclaimed(store, orphan.sha256);
  if (!unclaimed) return unclaimed.error();
  return *unclaimed ? store.evict({orphan.sha256, orphan.size}) : Result<void>();
}

}  // namespace mm
