#include "server/store/blobs.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "server/store/activity.h"

namespace mm {
namespace {

struct BlobRow {
  std::uint64_t size = 0;
  Time verified_at;
};

std::optional<BlobRow> row_of(Database& database, const Sha256& sha256) {
  Rows rows = database.query("SELECT size, verified_at FROM blobs WHERE sha256 = ?", sha256);
  if (!rows.next()) return std::nullopt;
  return BlobRow{rows.size(0), rows.time(1)};
}

void note_verified(Database& database, const Sha256& sha256, std::uint64_t size, Time time) {
  database.run(
      "INSERT INTO blobs VALUES (?1, ?2, ?3) ON CONFLICT (sha256) DO UPDATE SET verified_at = ?3",
      sha256, size, time);
}

void forget(Database& database, const Sha256& sha256) {
  database.run("DELETE FROM blobs WHERE sha256 = ?", sha256);
}

void note_loss(Database& database, const Sha256& sha256, const std::string& why) {
  forget(database, sha256);
  std::string key;
  if (Rows rows = database.query("SELECT key FROM versions WHERE sha256 = ?", sha256);
      rows.next()) {
    key = rows.text(0);
  }
  const std::string detail = fmt::format("the stored file {} {}", sha256.hex(), why);
  spdlog::warn("{}; it will be fetched again when it is next asked for", detail);
  activity::note_event(database, {wall_time(), "damaged", key, detail});
}

}  // namespace

Result<void> hash_range(const File& file, ByteRange range, Hasher& hasher) {
  return file.for_each_block(range, [&](std::string_view block) { hasher.update(block); });
}

fs::path Blobs::path_of(const Sha256& sha256) const {
  const std::string hex = sha256.hex();
  return folder_.blobs() / hex.substr(0, 2) / hex;
}

Result<std::optional<Blob>> Blobs::open(const Sha256& sha256) {
  const Result<std::optional<BlobRow>> found = catalog_.read(row_of, sha256);
  if (!found) return found.error();
  const std::optional<BlobRow>& row = *found;
  Result<File> file = File::open(path_of(sha256));
  if (!file && file.error().code != Errc::not_found) return file.error();
  if (!file) {
    if (row) MM_TRY(note_missing(sha256));
    return std::nullopt;
  }
  const Result<FileStatus> status = file->status();
  if (!status) return status.error();
  Blob blob{std::move(*file), *status};

  if (row && row->size != status->size) {
    MM_TRY(set_aside(sha256, blob, fmt::format("has {} bytes, not {}", status->size, row->size)));
    return std::nullopt;
  }
  if (row && status->modified <= row->verified_at) return std::optional(std::move(blob));
  Hasher hasher(Algorithm::sha256);
  MM_TRY(hash_range(blob.file, {0, status->size}, hasher));
  const Result<bool> sound = judge(sha256, blob, hasher.sha256());
  if (!sound) return sound.error();
  return *sound ? std::optional(std::move(blob)) : std::nullopt;
}

Result<bool> Blobs::judge(const Sha256& sha256, const Blob& blob, const Sha256& found) {
  if (found != sha256) {
    MM_TRY(set_aside(sha256, blob, "no longer has that hash"));
    return false;
  }
  const auto held = lock();
  if (const Result<FileStatus> status = blob.file.status(); status && status->linked) {
    // If this cannot be written, the file is just as good, and is hashed again next time.
    std::ignore = catalog_.write(Durability::relaxed, note_verified, sha256, blob.status.size,
                                 std::max(wall_time(), blob.status.modified));
  }
  return true;
}

Result<void> Blobs::note_missing(const Sha256& sha256) {
  const auto held = lock();
  const Result<std::optional<BlobRow>> row = catalog_.read(row_of, sha256);
  // It may have been evicted, or stored anew, since we looked.
  if (!row || !*row || File::open(path_of(sha256))) return {};
  return catalog_.write(Durability::relaxed, note_loss, sha256, std::string("is missing"));
}

// Not deleted: most of what may be the last copy is better than none.
Result<void> Blobs::set_aside(const Sha256& sha256, const Blob& blob, const std::string& why) {
  const auto held = lock();
  if (const Result<FileStatus> status = blob.file.status(); status && !status->linked) return {};
  MM_TRY(disk_.make_directories(folder_.damaged()));
  const Result<void> moved = disk_.rename(path_of(sha256), folder_.damaged() / sha256.hex());
  if (!moved) return moved.error().code == Errc::not_found ? Result<void>() : moved;
  return catalog_.write(Durability::relaxed, note_loss, sha256, why);
}

// The row comes first: a row without a file is a miss, but a file without a row is never evicted.
Result<void> Blobs::publish(const File& file, const Sha256& sha256, std::uint64_t size,
                            bool is_public) {
  const fs::path target = path_of(sha256);
  std::error_code absent;
  const fs::file_status before = fs::status(target, absent);
  if (is_public || (!absent && (before.permissions() & fs::perms::others_read) != fs::perms{})) {
    MM_TRY(disk_.make_world_readable(file));
  }
  if (!fs::exists(target.parent_path(), absent)) {
    MM_TRY(disk_.make_directories(target.parent_path()));
    MM_TRY(disk_.sync_directory(folder_.blobs()));
  }
  // Until the rename, a file under that name is not the one that was hashed.
  MM_TRY(catalog_.write(Durability::relaxed, note_verified, sha256, size, Time()));
  MM_TRY(disk_.rename(file.path(), target));
  MM_TRY(disk_.sync_directory(target.parent_path()));
  return catalog_.write(Durability::relaxed, note_verified, sha256, size, wall_time());
}

Result<void> Blobs::make_public(const Blob& blob) {
  return blob.status.world_readable ? Result<void>() : disk_.make_world_readable(blob.file);
}

Result<void> Blobs::remove(const Sha256& sha256) {
  MM_TRY(disk_.remove(path_of(sha256)));
  return catalog_.write(Durability::relaxed, forget, sha256);
}

}  // namespace mm
