#include "server/store/blobs.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "common/on_exit.h"
#include "server/store/activity.h"
#include "server/store/detached.h"

namespace mm {
namespace {

// Damage to a file up to this size is a plain miss, found before any of it is sent.
constexpr std::uint64_t largest_checked_at_once = 8 * mib;

// The keys that lead to these bytes now, or else any one that has.
std::vector<std::string> keys_served_by(Database& database, const Sha256& sha256) {
  std::vector<std::string> keys =
      database
          .query(
              "SELECT DISTINCT v.key FROM versions v JOIN entries e ON e.key = v.key"
              " AND e.version_id = v.id WHERE sha256 = ? AND instr(v.key, ?) != 1 LIMIT 100",
              sha256, detached_prefix)
          .all<std::string>();
  if (!keys.empty()) return keys;
  return {database.query("SELECT key FROM versions WHERE sha256 = ?", sha256)
              .first<std::string>()
              .value_or("")};
}

void note_loss(Database& database, const Sha256& sha256, const std::string& why) {
  blob_rows::erase(database, sha256);
  const std::string detail = fmt::format("the stored file {} {}", sha256.hex(), why);
  spdlog::warn("{}; it will be fetched again when it is next asked for", detail);
  for (const std::string& key : keys_served_by(database, sha256)) {
    activity::note_event(database, {wall_time(), EventKind::damaged, key, detail});
  }
}

}  // namespace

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

Result<void> BlobDigest::read_to(const File& file, std::uint64_t end) {
  return file.for_each_block({blocks.range().end, end}, [this](std::string_view bytes) {
    hasher.update(bytes);
    blocks.add(bytes);
  });
}

fs::path Blobs::path_of(const Sha256& sha256) const {
  return folder_.locate(FileArea::name_of(sha256));
}

// Damage is a miss even if it cannot be recorded, as on a full disk: a new fetch replaces the file.
Result<std::optional<Blob>> Blobs::open(const Sha256& sha256) {
  const Result<std::optional<blob_rows::Row>> row = catalog_.read(blob_rows::find, sha256);
  if (!row) return row.error();
  if (row->value_or(blob_rows::Row()).is_stranded) return std::nullopt;
  Result<File> file = File::open(path_of(sha256));
  if (!file && file.error().code == Errc::busy) return file.error();
  if (!file) {
    if (*row) std::ignore = note_missing(sha256);
    return std::nullopt;
  }
  const Result<FileStatus> status = file->status();
  if (!status) return status.error();
  Blob blob{std::move(*file), *status};
  MM_TRY(find_blocks(sha256, blob));
  add_check(blob.file, sha256, blob.blocks);
  if (status->size <= largest_checked_at_once) std::ignore = blob.file.prefetch({0, status->size});
  return blob.file.is_damaged() ? std::nullopt : std::optional(std::move(blob));
}

// One caller at a time for each file, so that concurrent requests hash it only once.
Result<void> Blobs::find_blocks(const Sha256& sha256, Blob& blob) {
  std::unique_lock waiting(readers_mutex_);
  opened_.wait(waiting, [&] { return being_opened_.insert(sha256).second; });
  waiting.unlock();
  BlobDigest digest;
  Result<void> read;
  {
    // Release before taking lock(), whose holder may be waiting for this file.
    const OnExit done([&] {
      const std::scoped_lock held(readers_mutex_);
      being_opened_.erase(sha256);
      opened_.notify_all();
    });
    blob.blocks = blocks_in_use(sha256);
    if (blob.blocks && blob.blocks->are_of(blob.status)) return {};

    Result<std::optional<BlockChecksums>> stored = catalog_.read([&](Database& database) {
      // If the size differs, hash the file too, since the catalog may be what is damaged.
      const std::optional<blob_rows::Row> row = blob_rows::find(database, sha256);
      return row && row->size == blob.status.size && row->verified_at > blob_rows::unverified
                 ? blob_rows::checksums(database, *row)
                 : std::nullopt;
    });
    if (!stored) return stored.error();
    const bool needs_hash = !stored->has_value();
    if (needs_hash) read = digest.read_to(blob.file, blob.status.size);
    blob.blocks = std::make_shared<CheckedBlocks>(
        std::move(*stored).value_or(digest.blocks.checksums()), blob.status);
    if (needs_hash && (!read || digest.hasher.sha256() != sha256)) blob.blocks->note_damage();
    share(sha256, blob.blocks);
    if (!needs_hash) return {};
  }
  if (blob.blocks->is_damaged()) {
    std::ignore =
        quarantine(sha256, blob.file, read ? "no longer has that hash" : "cannot be read");
  } else {
    note_sound(sha256, blob, digest.blocks.checksums());
  }
  return {};
}

std::shared_ptr<CheckedBlocks> Blobs::blocks_in_use(const Sha256& sha256) {
  const std::scoped_lock held(readers_mutex_);
  const auto found = in_use_.find(sha256);
  return found == in_use_.end() ? nullptr : found->second.lock();
}

void Blobs::share(const Sha256& sha256, const std::shared_ptr<CheckedBlocks>& blocks) {
  const std::scoped_lock held(readers_mutex_);
  in_use_[sha256] = blocks;
  if (in_use_.size() < next_pruning_) return;
  std::erase_if(in_use_, [](const auto& item) { return item.second.expired(); });
  next_pruning_ = 2 * in_use_.size() + 64;
}

void Blobs::add_check(File& file, const Sha256& sha256, std::shared_ptr<CheckedBlocks> blocks) {
  const auto on_damage = [this, sha256](const File& damaged, const std::string& why) {
    std::ignore = quarantine(sha256, damaged, why);
    on_damage_(sha256);
  };
  file.set_check(std::make_shared<BlobReader>(std::move(blocks), on_damage));
}

void Blobs::prepare_for_read(const Sha256& sha256, const Blob& blob, ByteRange range) {
  if (const std::shared_ptr<CheckedBlocks> blocks = blocks_in_use(sha256))
    blocks->prepare_for_read(blob.file, CachedPages(blob.status.size), range);
}

void Blobs::note_sound(const Sha256& sha256, const Blob& blob, const BlockChecksums& checksums) {
  const auto held = lock();
  if (const Result<FileStatus> status = blob.file.status(); !status || !status->linked) return;
  // If this cannot be written, the file is just as good, and is hashed again next time.
  std::ignore = catalog_.write(Durability::relaxed, [&](Database& database) {
    blob_rows::put(database, sha256, blob.status.size, wall_time());
    blob_rows::put_checksums(database, sha256, checksums);
  });
}

Result<void> Blobs::distrust(const Sha256& sha256) {
  if (const std::shared_ptr<CheckedBlocks> blocks = blocks_in_use(sha256)) {
    blocks->note_damage();
    share(sha256, nullptr);
  }
  return catalog_.write(Durability::relaxed, blob_rows::mark, sha256, blob_rows::unverified);
}

bool Blobs::may_be_absent(const Sha256& sha256) {
  if (folder_.is_servers()) return false;
  const Result<bool> is_private = catalog_.read(blob_rows::is_private, sha256);
  return is_private && *is_private;
}

Result<void> Blobs::note_missing(const Sha256& sha256) {
  const auto held = lock();
  const Result<std::optional<blob_rows::Row>> row = catalog_.read(blob_rows::find, sha256);
  // It may have been evicted, or stored anew, since we looked.
  std::error_code error;
  if (!row || !*row || fs::exists(path_of(sha256), error) || error) return {};
  if (may_be_absent(sha256)) return catalog_.write(Durability::relaxed, blob_rows::erase, sha256);
  return catalog_.write(Durability::relaxed, note_loss, sha256, std::string("is missing"));
}

// The file is not deleted: it may be the last copy, and most of it may be intact.
Result<void> Blobs::quarantine(const Sha256& sha256, const File& file, const std::string& why) {
  const auto held = lock();
  const fs::path path = path_of(sha256);
  const Result<FileStatus> opened = file.status();
  const Result<FileStatus> stored = status_of(path);
  if (opened && stored && opened->inode != stored->inode) return {};
  const fs::path damaged = folder_.area_of(path).damaged();
  MM_TRY(disk_.make_directories(damaged));
  const Result<void> moved = disk_.rename(path, damaged / sha256.hex());
  if (!moved) return moved.error().code == Errc::not_found ? Result<void>() : moved;
  return catalog_.write(Durability::relaxed, note_loss, sha256, why);
}

Result<void> Blobs::make_folder_for(const Sha256& sha256, const FileArea& area) {
  const fs::path folder = area.blob(sha256).parent_path();
  // A folder that exists may never have been synced.
  if (std::error_code absent; synced_folders_.contains(folder) && fs::exists(folder, absent))
    return {};
  synced_folders_.erase(folder);
  MM_TRY(disk_.make_directories(folder));
  MM_TRY(disk_.sync_directory(area.blobs()));
  synced_folders_.insert(folder);
  return {};
}

// The row comes first: a row without a file is a miss, but a file without a row is never counted.
Result<void> Blobs::publish(const File& file, const NewVersion& new_version) {
  const Version& version = new_version.version;
  const fs::path earlier = path_of(version.sha256);
  const Result<FileStatus> before = status_of(earlier);
  const Result<bool> has_public_version = catalog_.read(blob_rows::is_public, version.sha256);
  if (!has_public_version) return has_public_version.error();
  const bool is_public =
      version.visibility == Visibility::everyone || *has_public_version ||
      (before && before->world_readable && earlier == folder_.main().blob(version.sha256));
  // Only a cache file that this call creates may be removed if its version is never inserted.
  const Time mark = !before && new_version.hash_policy == HashPolicy::none ? blob_rows::in_transit
                                                                           : blob_rows::unverified;

  if (is_public) MM_TRY(disk_.make_world_readable(file));
  const FileArea& area = is_public ? folder_.main() : folder_.area_for_private_files();
  const fs::path target = area.blob(version.sha256);
  MM_TRY(make_folder_for(version.sha256, area));
  MM_TRY(catalog_.write(Durability::relaxed, blob_rows::put, version.sha256, version.size, mark));
  MM_TRY(folder_.move(disk_, file.path(), target));
  MM_TRY(disk_.sync_directory(target.parent_path()));
  return before && earlier != target ? disk_.remove(earlier) : Result<void>();
}

Result<void> Blobs::make_public(const Sha256& sha256, const Blob& blob) {
  if (!blob.status.world_readable) MM_TRY(disk_.make_world_readable(blob.file));
  return move(sha256, folder_.main());
}

Result<void> Blobs::move(const Sha256& sha256, const FileArea& area) {
  const auto held = lock();
  const fs::path from = path_of(sha256);
  const fs::path to = area.blob(sha256);
  if (from == to) return {};
  MM_TRY(make_folder_for(sha256, area));
  MM_TRY(folder_.move(disk_, from, to));
  return disk_.sync_directory(to.parent_path());
}

Result<void> Blobs::remove(const Sha256& sha256) {
  for (const FileArea& area : folder_.areas()) {
    const fs::path path = area.blob(sha256);
    MM_TRY(disk_.remove(path));
    // Otherwise a power cut could bring back a file that is no longer counted.
    Result<void> synced = disk_.sync_directory(path.parent_path());
    if (!synced && synced.error().code != Errc::not_found) return synced;
  }
  return catalog_.write(Durability::relaxed, blob_rows::erase, sha256);
}

Result<std::vector<Sha256>> Blobs::list(const std::string& prefix) const {
  std::set<Sha256> all;
  for (const FileArea& area : folder_.areas()) {
    const Result<std::vector<Sha256>> files = hashes_in(area.blobs() / prefix);
    if (!files) return files.error();
    all.insert(files->begin(), files->end());
  }
  return std::vector(all.begin(), all.end());
}

Result<void> Blobs::remove_stranded() {
  const auto held = lock();
  const Result<std::vector<blob_rows::Row>> rows = catalog_.read(blob_rows::stranded);
  if (!rows) return rows.error();
  for (const blob_rows::Row& row : *rows) MM_TRY(remove(row.sha256));
  return {};
}

}  // namespace mm
