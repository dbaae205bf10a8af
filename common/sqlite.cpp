#include "common/sqlite.h"

#include <sqlite3.h>

namespace mm {
namespace {

void check(int status, sqlite3* connection) {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return;
  throw SqliteError(sqlite3_errmsg(connection), status == SQLITE_FULL,
                    status == SQLITE_CORRUPT || status == SQLITE_NOTADB);
}

void reset(sqlite3_stmt* statement) {
  sqlite3_reset(statement);
  sqlite3_clear_bindings(statement);
}

}  // namespace

Rows::Rows(sqlite3_stmt* statement) : statement_(statement, reset) {}

bool Rows::next() {
  const int status = sqlite3_step(statement_.get());
  check(status, sqlite3_db_handle(statement_.get()));
  return status == SQLITE_ROW;
}

bool Rows::is_null(int column) const {
  return sqlite3_column_type(statement_.get(), column) == SQLITE_NULL;
}

std::int64_t Rows::integer(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

std::string Rows::text(int column) const {
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(statement_.get(), column));
  if (text == nullptr) return {};
  return {text, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

Sha256 Rows::sha256(int column) const {
  const std::optional<Sha256> hash = Sha256::from_hex(text(column));
  if (!hash) throw SqliteError("a stored SHA-256 is malformed", false, true);
  return *hash;
}

void Rows::bind(std::string_view text) {
  // An empty view may have no address, and SQLite takes a null pointer for NULL.
  check(sqlite3_bind_text64(statement_.get(), ++bound_, text.empty() ? "" : text.data(),
                            text.size(), SQLITE_TRANSIENT, SQLITE_UTF8),
        sqlite3_db_handle(statement_.get()));
}

void Rows::bind_integer(std::int64_t number) {
  check(sqlite3_bind_int64(statement_.get(), ++bound_, number),
        sqlite3_db_handle(statement_.get()));
}

Database::Database(const std::filesystem::path& file, Access access)
    : connection_(nullptr, sqlite3_close_v2) {
  const int mode =
      access == Access::read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(file.c_str(), &opened, mode | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(opened);
  check(status, opened);
  sqlite3_busy_timeout(opened, 5000);
}

void Database::run_script(const std::string& sql) {
  check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr), connection_.get());
}

sqlite3_stmt* Database::prepare(std::string_view sql) {
  if (const auto found = statements_.find(sql); found != statements_.end()) {
    return found->second.get();
  }
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v3(connection_.get(), sql.data(), static_cast<int>(sql.size()),
                           SQLITE_PREPARE_PERSISTENT, &statement, nullptr),
        connection_.get());
  statements_.try_emplace(std::string(sql), statement, sqlite3_finalize);
  return statement;
}

std::int64_t Database::changes() const { return sqlite3_changes64(connection_.get()); }

// IMMEDIATE, because a read that turns into a write can be refused without any wait.
Transaction::Transaction(Database& database) : database_(database) {
  database_.run("BEGIN IMMEDIATE");
}

Transaction::~Transaction() {
  sqlite3* connection = database_.connection_.get();
  if (sqlite3_get_autocommit(connection) == 0) {
    sqlite3_exec(connection, "ROLLBACK", nullptr, nullptr, nullptr);
  }
}

}  // namespace mm
