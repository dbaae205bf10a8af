#include "server/store/partials.h"

#include "common/crypto.h"

namespace mm {

bool Partials::take(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  return taken_.insert(name).second;
}

void Partials::release(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  taken_.erase(name);
}

Result<std::shared_ptr<Partial>> Partials::open_taken(const std::string& name) {
  Result<File> file = disk_.open_to_write(folder_.fills() / name);
  if (!file) {
    release(name);
    return file.error();
  }
  auto* made = new Partial{name, std::make_shared<File>(std::move(*file))};
  return std::shared_ptr<Partial>(made, [this](Partial* partial) {
    release(partial->name);
    delete partial;
  });
}

Result<std::shared_ptr<Partial>> Partials::create(const std::string& fill_id) {
  const std::string name = random_hex(12);
  take(name);
  Result<std::shared_ptr<Partial>> partial = open_taken(name);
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
  std::uint64_t reserved = 0;
  MM_TRY(catalog_.read([&](Database& database) {
    Rows rows = database.query(
        "SELECT name, state, reserved FROM partials WHERE fill_id = ? AND state != ''"
        " ORDER BY updated_at DESC",
        fill_id);
    if (rows.next())
      std::tie(name, state, reserved) = std::tuple(rows.text(0), rows.text(1), rows.size(2));
  }));
  if (name.empty() || !take(name)) return nullptr;
  if (std::error_code absent; !fs::exists(folder_.fills() / name, absent)) {
    release(name);
    MM_TRY(remove_abandoned(name));
    return nullptr;
  }
  Result<std::shared_ptr<Partial>> partial = open_taken(name);
  if (partial) {
    (*partial)->state = std::move(state);
    (*partial)->reserved = reserved;
  }
  return partial;
}

Result<void> Partials::reserve(Partial& partial, std::uint64_t size, bool is_exact) {
  MM_TRY(catalog_.write(Durability::relaxed, [&](Database& database) {
    database.run("UPDATE partials SET reserved = ? WHERE name = ?", size, partial.name);
  }));
  partial.reserved = size;
  return is_exact ? disk_.reserve(*partial.file, size) : Result<void>();
}

Result<void> Partials::checkpoint(const Partial& partial, const std::string& state) {
  MM_TRY(disk_.sync(*partial.file));
  MM_TRY(disk_.sync_directory(folder_.fills()));
  return catalog_.write(Durability::full, [&](Database& database) {
    database.run("UPDATE partials SET state = ?, updated_at = ? WHERE name = ?", state, wall_time(),
                 partial.name);
  });
}

Result<void> Partials::remove(const std::string& name) {
  Result<void> removed = disk_.remove(folder_.fills() / name);
  MM_TRY(catalog_.write(Durability::relaxed, [&](Database& database) {
    // A file that would not go is still counted, but is never resumed.
    database.run(removed ? "DELETE FROM partials WHERE name = ?"
                         : "UPDATE partials SET state = '' WHERE name = ?",
                 name);
  }));
  return removed;
}

Result<std::vector<AbandonedPartial>> Partials::abandoned() {
  return catalog_.read([&](Database& database) {
    std::vector<AbandonedPartial> found;
    Rows rows = database.query(
        "SELECT name, reserved, updated_at, state != '' FROM partials ORDER BY updated_at");
    while (rows.next()) {
      found.push_back({rows.text(0), rows.size(1), rows.time(2), rows.integer(3) != 0});
    }
    const std::scoped_lock lock(mutex_);
    std::erase_if(found, [&](const auto& partial) { return taken_.contains(partial.name); });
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
  std::error_code error;
  for (fs::directory_iterator file(folder_.fills(), error); !error && file != end(file);
       file.increment(error)) {
    const std::string name = file->path().filename();
    if (!take(name)) continue;
    const Result<std::int64_t> rows = catalog_.read([&](Database& database) {
      return database.number("SELECT count(*) FROM partials WHERE name = ?", name);
    });
    if (rows && *rows == 0) std::ignore = disk_.remove(file->path());
    release(name);
  }
  if (error) return disk_error(error.value(), "list", folder_.fills());
  return {};
}

}  // namespace mm
