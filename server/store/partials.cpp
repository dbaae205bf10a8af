#include "server/store/partials.h"

#include <spdlog/spdlog.h>

#include "common/crypto.h"
#include "common/text.h"

namespace mm {

bool Partials::take(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  FolderLocks::Lease lease = folder_.locks().try_lease(name);
  return lease && taken_.try_emplace(name, std::move(lease)).second;
}

void Partials::release(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  taken_.erase(name);
}

fs::path Partials::path_of(const std::string& name) const {
  return folder_.locate(FileArea().fills() / name);
}

Result<std::shared_ptr<Partial>> Partials::open_taken(const fs::path& path) {
  const std::string name = path.filename();
  Result<File> file = disk_.open_to_write(path);
  if (!file) {
    release(name);
    return file.error();
  }
  auto* made = new Partial{name, std::make_shared<File>(std::move(*file))};
  return std::shared_ptr<Partial>(made, [this](Partial* partial) {
    set_speculative(*partial, 0);
    release(partial->name);
    delete partial;
  });
}

Result<std::shared_ptr<Partial>> Partials::create(const std::string& fill_id,
                                                  Visibility visibility) {
  const bool is_private = visibility != Visibility::everyone;
  if (is_private) std::call_once(first_private_, [this] { folder_.prepare_for_private_files(); });
  const FileArea& area = is_private ? folder_.area_for_private_files() : folder_.main();
  const std::string name = random_hex(12);
  take(name);
  Result<std::shared_ptr<Partial>> partial = open_taken(area.fills() / name);
  if (!partial) return partial;
  const Result<void> listed = catalog_.write(Durability::relaxed, [&](Database& database) {
    database.run("INSERT INTO partials (name, fill_id, reserved, updated_at) VALUES (?, ?, 0, ?)",
                 name, fill_id, wall_time());
  });
  if (listed) return partial;
  std::ignore = disk_.remove((*partial)->file->path());
  return listed.error();
}

Result<std::shared_ptr<Partial>> Partials::resume(const std::string& fill_id) {
  std::string name;
  std::string state;
  std::string checksums;
  std::uint64_t reserved = 0;
  MM_TRY(catalog_.read([&](Database& database) {
    Rows rows = database.query(
        "SELECT name, state, checksums, reserved FROM partials WHERE fill_id = ? AND state != ''"
        " ORDER BY updated_at DESC",
        fill_id);
    if (!rows.next()) return;
    std::tie(name, state, checksums, reserved) =
        std::tuple(rows.text(0), rows.text(1), rows.text(2), rows.size(3));
  }));
  if (name.empty() || !take(name)) return nullptr;
  const fs::path path = path_of(name);
  if (std::error_code absent; !fs::exists(path, absent)) {
    release(name);
    MM_TRY(remove_abandoned(name));
    return nullptr;
  }
  Result<std::shared_ptr<Partial>> opened = open_taken(path);
  if (!opened) return opened;
  Partial& partial = **opened;
  if (!partial.checksums.restore(*partial.file, checksums)) {
    spdlog::warn("the unfinished file {} is damaged, so its download starts again", path.string());
    MM_TRY(remove(name));
    return nullptr;
  }
  partial.state = std::move(state);
  partial.reserved = reserved;
  return opened;
}

Result<void> Partials::reserve(Partial& partial, std::uint64_t size, bool is_exact) {
  MM_TRY(catalog_.write(Durability::relaxed, [&](Database& database) {
    database.run("UPDATE partials SET reserved = ? WHERE name = ?", size, partial.name);
  }));
  partial.reserved = size;
  return is_exact ? disk_.reserve(*partial.file, size) : Result<void>();
}

void Partials::set_speculative(Partial& partial, std::uint64_t bytes) {
  speculative_bytes_ += bytes - std::exchange(partial.speculative, bytes);
}

Result<void> Partials::write(Partial& partial, std::uint64_t offset, std::string_view bytes) {
  MM_TRY(disk_.write(*partial.file, offset, bytes));
  partial.checksums.add(offset, bytes);
  return {};
}

Result<void> Partials::checkpoint(const Partial& partial, const std::string& state) {
  const std::string checksums = partial.checksums.summary();
  MM_TRY(disk_.sync(*partial.file));
  MM_TRY(disk_.sync_directory(partial.file->path().parent_path()));
  return catalog_.write(Durability::full, [&](Database& database) {
    database.run("UPDATE partials SET state = ?, checksums = ?, updated_at = ? WHERE name = ?",
                 state, checksums, wall_time(), partial.name);
  });
}

Result<void> Partials::remove(const std::string& name) {
  Result<void> removed = disk_.remove(path_of(name));
  MM_TRY(catalog_.write(Durability::relaxed, [&](Database& database) {
    // A file that could not be removed is still counted, but is never resumed.
    database.run(removed ? "DELETE FROM partials WHERE name = ?"
                         : "UPDATE partials SET state = '' WHERE name = ?",
                 name);
  }));
  return removed;
}

Result<std::optional<Time>> Partials::last_write_elsewhere() {
  const Result<std::vector<std::string>> names = catalog_.read([&](Database& database) {
    return database.query("SELECT name FROM partials").all<std::string>();
  });
  if (!names) return names.error();
  std::optional<Time> latest;
  for (const std::string& name : *names) {
    const Result<FileStatus> status = status_of(path_of(name));
    if (status && folder_.locks().is_leased_elsewhere(name))
      latest = std::max(latest, std::optional(status->modified));
  }
  return latest;
}

Result<std::vector<AbandonedPartial>> Partials::abandoned() {
  return catalog_.read([&](Database& database) {
    std::vector<AbandonedPartial> found;
    Rows rows = database.query(
        "SELECT name, reserved, updated_at, state != '', checksums FROM partials ORDER BY "
        "updated_at");
    while (rows.next()) {
      const std::uint64_t written = WriteChecksums::bytes_in(rows.text(4));
      found.push_back({rows.text(0), rows.size(1), rows.time(2), rows.integer(3) != 0,
                       written != 0 && written < rows.size(1) / 4});
    }
    const std::scoped_lock lock(mutex_);
    std::erase_if(found, [&](const auto& partial) {
      return taken_.contains(partial.name) || folder_.locks().is_leased_elsewhere(partial.name);
    });
    return found;
  });
}

Result<void> Partials::remove_abandoned(const std::string& name) {
  if (!take(name)) return {};
  Result<void> removed = remove(name);
  release(name);
  return removed;
}

Result<void> Partials::remove_strays() {
  for (const FileArea& area : folder_.areas()) MM_TRY(remove_strays_in(area.fills()));
  return {};
}

Result<void> Partials::remove_strays_in(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator file(folder, error); !error && file != end(file);
       file.increment(error)) {
    // While SQLite writes a backup to NAME, it keeps NAME-journal beside it.
    const std::string name(cut(file->path().filename().native(), '-').first);
    if (!take(name)) continue;
    const Result<std::int64_t> rows = catalog_.read([&](Database& database) {
      return database.number("SELECT count(*) FROM partials WHERE name = ?", name);
    });
    if (rows && *rows == 0) std::ignore = disk_.remove(file->path());
    release(name);
  }
  if (error) return disk_error(error.value(), "list", folder);
  return {};
}

}  // namespace mm
