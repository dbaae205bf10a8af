#pragma once

#include <exception>

#include "server/formats/readers/reading.h"

struct sqlite3;
struct sqlite3_stmt;
struct sqlite3_vfs;  // NOLINT(readability-identifier-naming)

namespace mm::formats {

bool is_sqlite(std::string_view head);
// Compares the size with the one in the header.
void check_sqlite_size(Reading& reading);

// A database from anywhere, read through a Window. SQLite opens no file for it, and its work counts
// against the budget.
class SqliteFile {
 public:
  using Row = std::vector<Json>;

  explicit SqliteFile(Window& file);
  SqliteFile(const SqliteFile&) = delete;
  ~SqliteFile();

  // Gives the names of the columns.
  std::vector<std::string> query(const std::string& sql,
                                 const std::function<void(const Row&)>& visit = {});
  // The first column of the first row, or null.
  Json value(const std::string& sql);
  // Only a real table counts, since a view can compute anything.
  bool has_table(std::string_view name);

  // For SQLite's callbacks: keeps what `action` throws until SQLite has returned.
  bool attempt(const std::function<void(Window&)>& action);

 private:
  void check(int status);

  Window& file_;
  std::exception_ptr stop_;
  std::string vfs_name_;
  std::unique_ptr<sqlite3_vfs, void (*)(sqlite3_vfs*)> vfs_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};

}  // namespace mm::formats
