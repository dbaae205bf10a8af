#include "server/store/private_files.h"

namespace mm {
namespace {

// An absent blob keeps its versions, so that it is served again if its private folder returns.
Result<void> settle_private_blob(Store& store, const Sha256& sha256) {
  Blobs& blobs = store.blobs();
  const DataFolder& folder = store.folder();
  const Result<FileStatus> status = status_of(blobs.path_of(sha256));
  if (!status) return blobs.note_missing(sha256);
  MM_TRY(blobs.move(sha256, folder.area_for_private_files()));
  // A crash between a copy and its removal leaves two.
  if (status_of(folder.main().blob(sha256)))
    MM_TRY(store.disk().remove(folder.main().blob(sha256)));
  const Result<std::optional<blob_rows::Row>> row = store.catalog().read(blob_rows::find, sha256);
  if (!row) return row.error();
  if (*row) return {};
  return store.catalog().write(Durability::relaxed, blob_rows::put, sha256, status->size,
                               blob_rows::unverified);
}

Result<void> move_all_out(Store& store, const fs::path& from, const fs::path& to) {
  std::error_code error;
  for (fs::directory_iterator file(from, error); !error && file != end(file);
       file.increment(error)) {
    MM_TRY(store.disk().make_directories(to));
    MM_TRY(store.folder().move(store.disk(), file->path(), to / file->path().filename()));
  }
  return {};
}

}  // namespace

Result<void> settle_private_files(Store& store) {
  const DataFolder& folder = store.folder();
  const Result<std::vector<Sha256>> hashes = store.catalog().read(blob_rows::all_private);
  if (!hashes) return hashes.error();
  Result<void> outcome;
  for (const Sha256& sha256 : *hashes) {
    const Result<void> settled = settle_private_blob(store, sha256);
    if (!settled) outcome = settled;
  }
  // A folder that still holds its secret predates private folders, and nothing says which of its
  // partials and damaged files are private. So all of them move out.
  if (&folder.area_of(folder.secret()) != &folder.main()) return outcome;
  const FileArea& outside = folder.area_for_private_files();
  MM_TRY(move_all_out(store, folder.main().fills(), outside.fills()));
  MM_TRY(move_all_out(store, folder.main().damaged(), outside.damaged()));
  return outcome;
}

}  // namespace mm
