#include "server/store/blobs.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "server/store/activity.h"
#include "server/store/aside.h"
#include "server/store/blob_rows.h"

namespace mm {
namespace {

// The keys that lead to these bytes now, or else any one that has.
std::vector<std::string> keys_served_by(Database& database, const Sha256& sha256) {
  std::vector<std::string> keys;
  for (Rows rows = database.query(
           "SELECT DISTINCT v.key FROM versions v JOIN entries e ON e.key = v.key"
           " AND e.version_id = v.id WHERE sha256 = ? AND instr(v.key, ?) != 1 LIMIT 100",
           sha256, aside_prefix);
       rows.next();) {
    keys.push_back(rows.text(0));
  }
  if (!keys.empty()) return keys;
  Rows rows = database.query("SELECT key FROM versions WHERE sha256 = ?", sha256);
  return {rows.next() ? rows.text(0) : ""};
}

void note_loss(Database& database, const Sha256& sha256, const std::string& why) {
  blob_rows::erase(database, sha256);
  const std::string detail = fmt::format("the stored file {} {}", sha256.hex(), why);
  spdlog::warn("{}; it will be fetched again when it is next asked for", detail);
  for (const std::string& key : keys_served_by(database, sha256)) {
    activity::note_event(database, {wall_time(), "damaged", key, detail});
  }
}

}  // namespace

Result<void> hash_range(const File& file, ByteRange range, Hasher& hasher) {
  return file.for_each_block(range, [&](std::string_view block) { hasher.update(block); });
}

std::vector<std::string> blob_prefixes() {
  std::vector<std::string> prefixes;
  prefixes.reserve(256);
  for (int byte = 0; byte < 256; ++byte) prefixes.push_back(fmt::format("{:02x}", byte));
  return prefixes;
}

Result<std::vector<Sha256>> hashes_in(const fs::path& folder) {
  std::vector<Sha256> found;
  std::error_code error;
  for (fs::directory_iterator file(folder, error); !error && file != end(file);
       file.increment(error)) {
    const std::string name = file->path().filename();
    const std::optional<Sha256> sha256 = Sha256::from_hex(name);
    if (sha256 && sha256->hex() == name) found.push_back(*sha256);
  }
  if (!error || error == std::errc::no_such_file_or_directory) return found;
  return disk_error(error.value(), "list", folder);
}

fs::path Blobs::path_of(const Sha256& sha256) const {
  const std::string hex = sha256.hex();
  return folder_.blobs() / hex.substr(0, 2) / hex;
}

// Damage is a miss even if it cannot be recorded, as on a full disk: a new fetch replaces the file.
Result<std::optional<Blob>> Blobs::open(const Sha256& sha256) {
  const Result<std::optional<blob_rows::Row>> found = catalog_.read(blob_rows::find, sha256);
  if (!found) return found.error();
  const std::optional<blob_rows::Row>& row = *found;
  if (row && row->is_stranded) return std::nullopt;
  Result<File> file = File::open(path_of(sha256));
  if (!file && file.error().code == Errc::busy) return file.error();
  if (!file) {
    if (row) std::ignore = note_missing(sha256);
    return std::nullopt;
  }
  const Result<FileStatus> status = file->status();
  if (!status) return status.error();
  Blob blob{std::move(*file), *status};

  const bool has_its_size = row && row->size == status->size;
  if (has_its_size && status->modified <= row->verified_at) return std::optional(std::move(blob));
  // Also when the size is wrong, since the catalog may be what is damaged.
  Hasher hasher(Algorithm::sha256);
  if (!hash_range(blob.file, {0, status->size}, hasher)) {
    std::ignore = set_aside(sha256, blob, "cannot be read");
    return std::nullopt;
  }
  const Result<bool> sound = judge(sha256, blob, hasher.sha256());
  return sound && *sound ? std::optional(std::move(blob)) : std::nullopt;
}

Result<bool> Blobs::judge(const Sha256& sha256, const Blob& blob, const Sha256& found) {
  if (found != sha256) {
    MM_TRY(set_aside(sha256, blob, "no longer has that hash"));
    return false;
  }
  const auto held = lock();
  if (const Result<FileStatus> status = blob.file.status(); status && status->linked) {
    // If this cannot be written, the file is just as good, and is hashed again next time.
    std::ignore = catalog_.write(Durability::relaxed, blob_rows::put, sha256, blob.status.size,
                                 std::max(wall_time(), blob.status.modified));
  }
  return true;
}

Result<void> Blobs::note_missing(const Sha256& sha256) {
  const auto held = lock();
  const Result<std::optional<blob_rows::Row>> row = catalog_.read(blob_rows::find, sha256);
  // It may have been evicted, or stored anew, since we looked.
  std::error_code error;
  if (!row || !*row || fs::exists(path_of(sha256), error) || error) return {};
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

// The row comes first: a row without a file is a miss, but a file without a row is never counted.
Result<void> Blobs::publish(const File& file, const Filing& filing) {
  const Version& version = filing.version;
  const fs::path target = path_of(version.sha256);
  std::error_code absent;
  const fs::file_status before = fs::status(target, absent);
  const bool was_public = !absent && (before.permissions() & fs::perms::others_read) != fs::perms{};
  // Only a cache file that this very call brings may be removed again if it is never filed.
  const Time mark =
      absent && filing.learning == Learning::none ? blob_rows::in_transit : blob_rows::unverified;

  if (was_public || version.visibility == Visibility::everyone) {
    MM_TRY(disk_.make_world_readable(file));
  }
  // That the folder is there does not show that it was ever synced.
  if (!synced_folders_.contains(target.parent_path()) ||
      !fs::exists(target.parent_path(), absent)) {
    synced_folders_.erase(target.parent_path());
    MM_TRY(disk_.make_directories(target.parent_path()));
    MM_TRY(disk_.sync_directory(folder_.blobs()));
    synced_folders_.insert(target.parent_path());
  }
  MM_TRY(catalog_.write(Durability::relaxed, blob_rows::put, version.sha256, version.size, mark));
  MM_TRY(disk_.rename(file.path(), target));
  return disk_.sync_directory(target.parent_path());
}

Result<void> Blobs::make_public(const Blob& blob) {
  return blob.status.world_readable ? Result<void>() : disk_.make_world_readable(blob.file);
}

Result<void> Blobs::remove(const Sha256& sha256) {
  const fs::path path = path_of(sha256);
  MM_TRY(disk_.remove(path));
  // Or a power cut could bring back a file that is no longer counted.
  Result<void> synced = disk_.sync_directory(path.parent_path());
  if (!synced && synced.error().code != Errc::not_found) return synced;
  return catalog_.write(Durability::relaxed, blob_rows::erase, sha256);
}

Result<void> Blobs::remove_stranded() {
  const auto held = lock();
  const Result<std::vector<blob_rows::Row>> rows = catalog_.read(blob_rows::stranded);
  if (!rows) return rows.error();
  for (const blob_rows::Row& row : *rows) MM_TRY(remove(row.sha256));
  return {};
}

}  // namespace mm
