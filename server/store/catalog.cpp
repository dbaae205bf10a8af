#include "server/store/catalog.h"

#include <fmt/format.h>

#include "server/store/schema.h"

namespace mm {
namespace {

bool start_write_ahead_log(Database& database) {
  Rows mode = database.query("PRAGMA journal_mode = WAL");
  return mode.next() && mode.text(0) == "wal";
}

}  // namespace

Result<std::unique_ptr<Catalog>> Catalog::open(const fs::path& file,
                                               FolderLocks::Mutex& writer_mutex) {
  std::unique_ptr<Catalog> catalog(new Catalog(file, writer_mutex));
  const std::scoped_lock lock(writer_mutex);
  try {
    catalog->writer_ = std::make_unique<Database>(file, Database::Access::write);
    Database& database = *catalog->writer_;
    if (const std::int64_t found = stored_schema_version(database); found > schema_version()) {
      return Error{
          Errc::disk,
          fmt::format("{} was written by a newer modelmirror (schema {}; this one knows {})",
                      file.parent_path().string(), found, schema_version()),
          "upgrade modelmirror, or choose another --data-dir"};
    }
    if (!start_write_ahead_log(database)) {
      return Error{Errc::disk, fmt::format("{} cannot have a write-ahead log", file.string()),
                   "put --data-dir on a local disk"};
    }
    database.run_script("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216");
    migrate(database);
  } catch (const SqliteError& error) {
    return catalog->error_for(error);
  }
  for (const fs::path& part : {file, fs::path(file) += "-wal"}) {
    if (const Result<FileStatus> status = status_of(part))
      catalog->inodes_.emplace_back(part, status->inode);
  }
  return catalog;
}

// The writer closes last, and checkpoints if no other process has the catalog open.
Catalog::~Catalog() {
  const std::scoped_lock lock(writer_mutex_);
  idle_readers_.clear();
  writer_.reset();
}

Error Catalog::error_for(const SqliteError& error) const {
  const std::string cause = fmt::format("{}: {}", file_.string(), error.what());
  if (error.full) return {Errc::no_space, cause, "free some space on that disk"};
  // SQLite does not tell a lack of descriptors from a file that cannot be opened.
  if (const Result<File> folder = File::open(file_.parent_path());
      !folder && folder.error().code == Errc::busy) {
    return folder.error();
  }
  if (!error.damaged) return {Errc::disk, cause, "check that disk and its permissions"};
  return {Errc::disk, cause,
          "put a backup in its place, or move it and its -wal file away to start with an empty "
          "catalog; the blobs are kept either way"};
}

// SQLite goes on writing to a file that has been deleted or replaced, where no later start looks.
void Catalog::commit(Transaction& transaction) const {
  for (const auto& [file, inode] : inodes_) {
    if (durability_ != Durability::full) break;
    if (const Result<FileStatus> status = status_of(file); !status || status->inode != inode)
      throw SqliteError(file.filename().string() + " was deleted or replaced while it was in use",
                        false, true);
  }
  transaction.commit();
}

void Catalog::set_durability(Durability durability) {
  if (durability == durability_) return;
  writer_->run_script(durability == Durability::full ? "PRAGMA synchronous = FULL"
                                                     : "PRAGMA synchronous = NORMAL");
  durability_ = durability;
}

Catalog::Reader Catalog::borrow_reader() {
  std::unique_lock lock(readers_mutex_);
  if (idle_readers_.empty()) {
    lock.unlock();
    return {new Database(file_, Database::Access::read), {this}};
  }
  Reader reader(idle_readers_.back().release(), {this});
  idle_readers_.pop_back();
  return reader;
}

void Catalog::GiveBack::operator()(Database* reader) const {
  const std::scoped_lock lock(catalog->readers_mutex_);
  catalog->idle_readers_.emplace_back(reader);
}

}  // namespace mm
