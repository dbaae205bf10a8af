#include "server/formats/readers/sqlite_file.h"

#include <sqlite3.h>

#include "common/units.h"
#include "server/formats/readers/formats.h"

namespace mm::formats {
namespace {

constexpr int instructions_per_check = 1000;
constexpr std::uint64_t sqlite_header_size = 100;

struct OpenFile {
  sqlite3_file base;
  SqliteFile* owner;
};

SqliteFile& owner_of(sqlite3_file* file) { return *reinterpret_cast<OpenFile*>(file)->owner; }

int read_bytes(sqlite3_file* file, void* into, int count, sqlite3_int64 offset) {
  std::memset(into, 0, count);
  std::size_t copied = 0;
  const bool read = owner_of(file).attempt([&](Window& window) {
    copied = window.up_to(offset, count).copy(static_cast<char*>(into), count);
  });
  if (!read) return SQLITE_IOERR_READ;
  return std::cmp_equal(copied, count) ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

int tell_size(sqlite3_file* file, sqlite3_int64* size) {
  owner_of(file).attempt(
      [&](Window& window) { *size = static_cast<sqlite3_int64>(window.size()); });
  return SQLITE_OK;
}

// An immutable file needs no locks and has no journal.
const sqlite3_io_methods read_only_methods = {
    .iVersion = 1,
    .xClose = [](sqlite3_file*) { return SQLITE_OK; },
    .xRead = read_bytes,
    .xWrite = [](sqlite3_file*, const void*, int, sqlite3_int64) { return SQLITE_READONLY; },
    .xTruncate = [](sqlite3_file*, sqlite3_int64) { return SQLITE_READONLY; },
    .xSync = [](sqlite3_file*, int) { return SQLITE_OK; },
    .xFileSize = tell_size,
    .xLock = [](sqlite3_file*, int) { return SQLITE_OK; },
    .xUnlock = [](sqlite3_file*, int) { return SQLITE_OK; },
    .xCheckReservedLock = [](sqlite3_file*, int* reserved) { return *reserved = SQLITE_OK; },
    .xFileControl = [](sqlite3_file*, int, void*) { return SQLITE_NOTFOUND; },
    .xSectorSize = [](sqlite3_file*) { return 512; },
    .xDeviceCharacteristics = [](sqlite3_file*) { return SQLITE_IOCAP_IMMUTABLE; }};

sqlite3_vfs* register_vfs(const std::string& name, SqliteFile* owner) {
  auto* vfs = new sqlite3_vfs(*sqlite3_vfs_find(nullptr));
  vfs->zName = name.c_str();
  vfs->pAppData = owner;
  vfs->szOsFile = sizeof(OpenFile);
  vfs->xOpen = [](sqlite3_vfs* self, const char*, sqlite3_file* file, int flags, int* given) {
    file->pMethods = nullptr;
    if ((flags & SQLITE_OPEN_MAIN_DB) == 0) return SQLITE_CANTOPEN;
    *reinterpret_cast<OpenFile*>(file) = {{&read_only_methods},
                                          static_cast<SqliteFile*>(self->pAppData)};
    if (given) *given = SQLITE_OPEN_READONLY;
    return SQLITE_OK;
  };
  vfs->xDelete = [](sqlite3_vfs*, const char*, int) { return SQLITE_READONLY; };
  vfs->xAccess = [](sqlite3_vfs*, const char*, int, int* exists) { return *exists = SQLITE_OK; };
  vfs->xFullPathname = [](sqlite3_vfs*, const char* path, int size, char* full) {
    sqlite3_snprintf(size, full, "%s", path);
    return SQLITE_OK;
  };
  sqlite3_vfs_register(vfs, 0);
  return vfs;
}

void unregister_vfs(sqlite3_vfs* vfs) {
  sqlite3_vfs_unregister(vfs);
  delete vfs;
}

Json column_of(sqlite3_stmt* statement, int column) {
  switch (sqlite3_column_type(statement, column)) {
    case SQLITE_INTEGER: return sqlite3_column_int64(statement, column);
    case SQLITE_FLOAT: return sqlite3_column_double(statement, column);
    case SQLITE_TEXT: {
      const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement, column));
      return text ? std::string(text, sqlite3_column_bytes(statement, column)) : "";
    }
    default: return nullptr;
  }
}

void read_sqlite(Reading& reading) {
  check_sqlite_size(reading);
  reading.doubt("it is a database of an unknown kind, so only its length was checked");
}

}  // namespace

bool is_sqlite(std::string_view head) {
  return head.starts_with(std::string_view("SQLite format 3\0", 16));
}

void check_sqlite_size(Reading& reading) {
  if (!is_sqlite(reading.file.up_to(0, 16))) broken("it is not an SQLite database");
  const std::string_view header = reading.file.view(0, sqlite_header_size);
  const std::uint64_t page_size = big_endian(header.substr(16, 2));
  const bool count_is_current = header.substr(24, 4) == header.substr(92, 4);
  const std::uint64_t pages = count_is_current ? big_endian(header.substr(28, 4)) : 1;
  reading.file.require(0, pages * (page_size == 1 ? 65536 : page_size), "the database");
}

SqliteFile::SqliteFile(Window& file)
    : file_(file),
      vfs_name_(fmt::format("modelmirror-{}", fmt::ptr(this))),
      vfs_(register_vfs(vfs_name_, this), unregister_vfs),
      connection_(nullptr, sqlite3_close_v2) {
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2("companion", &opened,
                                     SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, vfs_name_.c_str());
  connection_.reset(opened);
  check(status);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_drop_modules(opened, nullptr);
  sqlite3_limit(opened, SQLITE_LIMIT_LENGTH, 64 * kib);
  sqlite3_limit(opened, SQLITE_LIMIT_COLUMN, 256);
  sqlite3_progress_handler(
      opened, instructions_per_check,
      [](void* self) {
        const auto pay = [](Window& window) { window.budget().spend(2 * instructions_per_check); };
        return static_cast<SqliteFile*>(self)->attempt(pay) ? 0 : 1;
      },
      this);
  // SQLite holds the whole schema in memory, so reading it gets a small budget of its own.
  constexpr std::uint64_t schema_steps = 20'000;
  file_.budget().spend(schema_steps);
  const std::uint64_t steps = std::exchange(file_.budget().steps, schema_steps);
  const int loaded = sqlite3_exec(opened, "PRAGMA cell_size_check = ON; PRAGMA cache_size = -2000",
                                  nullptr, nullptr, nullptr);
  file_.budget().steps = steps;
  check(loaded);
}

SqliteFile::~SqliteFile() = default;

bool SqliteFile::attempt(const std::function<void(Window&)>& action) {
  try {
    action(file_);
    return true;
  } catch (...) {
    stop_ = std::current_exception();
    return false;
  }
}

void SqliteFile::check(int status) {
  if (stop_) std::rethrow_exception(stop_);
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return;
  const std::string_view why = sqlite3_errmsg(connection_.get());
  // A schema from a newer SQLite is "malformed" to an older one.
  if ((status == SQLITE_CORRUPT && why.find("schema") == std::string_view::npos) ||
      status == SQLITE_NOTADB) {
    broken("damaged: {}", why);
  }
  give_up("SQLite cannot read it: {}", why);
}

std::vector<std::string> SqliteFile::query(const std::string& sql,
                                           const std::function<void(const Row&)>& visit) {
  file_.budget().spend(1000);
  sqlite3_stmt* prepared = nullptr;
  const int status = sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &prepared, nullptr);
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(prepared, sqlite3_finalize);
  check(status);
  std::vector<std::string> names(sqlite3_column_count(prepared));
  for (int at = 0; at < std::ssize(names); ++at) names[at] = sqlite3_column_name(prepared, at);
  for (Row row(names.size()); visit;) {
    const int stepped = sqlite3_step(prepared);
    check(stepped);
    if (stepped != SQLITE_ROW) break;
    for (int at = 0; at < std::ssize(row); ++at) row[at] = column_of(prepared, at);
    visit(row);
  }
  return names;
}

Json SqliteFile::value(const std::string& sql) {
  Json first;
  query(sql + " LIMIT 1", [&](const Row& row) { first = row.at(0); });
  return first;
}

bool SqliteFile::has_table(std::string_view name) {
  return !value(fmt::format("SELECT 1 FROM sqlite_schema WHERE type = 'table' AND rootpage > 0 "
                            "AND name = '{}'",
                            name))
              .is_null();
}

const Format sqlite_format{"sqlite", ".db .sqlite .sqlite3", "", is_sqlite, read_sqlite};

}  // namespace mm::formats
