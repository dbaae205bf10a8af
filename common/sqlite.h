#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include <boost/pfr/core.hpp>
#include <vector>
#include "common/clock.h"
#include "common/sha256.h"
#include "common/text.h"

struct sqlite3;
struct sqlite3_stmt;

namespace mm {

// Thrown by everything here, so that SQL reads straight through. Whoever owns the connection
// turns it into a Result.
struct SqliteError : std::runtime_error {
  SqliteError(const std::string& message, bool is_full, bool is_damaged)
      : std::runtime_error(message), full(is_full), damaged(is_damaged) {}

  bool full;
  bool damaged;
};

// A running statement. It is reset on the way out, since an open reader keeps the log growing.
class Rows {
 public:
  explicit Rows(sqlite3_stmt* statement);

  bool next();

  [[nodiscard]] bool is_null(int column) const;
  [[nodiscard]] std::int64_t integer(int column) const;
  [[nodiscard]] std::uint64_t size(int column) const { return integer(column); }
  [[nodiscard]] std::string text(int column) const;
  [[nodiscard]] Time time(int column) const { return Time(Duration(integer(column))); }
  [[nodiscard]] Sha256 sha256(int column) const;

  // Reads the remaining rows, or the next one. A row's columns become the members of a struct, in
  // order. Any other type is read from the first column.
  template <class T>
  std::vector<T> all() {
    std::vector<T> values;
    while (next()) values.push_back(get<T>(0));
    return values;
  }
  template <class T>
  std::optional<T> first() {
    return next() ? std::optional(get<T>(0)) : std::nullopt;
  }

  void bind(std::string_view text);
  void bind(Time time) { bind(time.time_since_epoch().count()); }
  void bind(const Sha256& hash) { bind(hash.hex()); }
  void bind(std::integral auto number) { bind_integer(static_cast<std::int64_t>(number)); }
  template <class T>
  void bind(const std::optional<T>& value) {
    if (value) {
      bind(*value);
    } else {
      ++bound_;  // What is not bound is NULL.
    }
  }

 private:
  template <class T>
  [[nodiscard]] T get(int column) const {
    if constexpr (std::is_same_v<T, std::string>) {
      return text(column);
    } else if constexpr (std::is_same_v<T, Time>) {
      return time(column);
    } else if constexpr (std::is_same_v<T, Sha256>) {
      return sha256(column);
    } else if constexpr (std::is_same_v<T, std::optional<Sha256>>) {
      return Sha256::from_hex(text(column));
    } else if constexpr (requires(T value) { value.has_value(); }) {
      return is_null(column) ? T() : get<typename T::value_type>(column);
    } else if constexpr (std::is_aggregate_v<T>) {
      T row;
      boost::pfr::for_each_field(row,
                                 [&]<class Field>(Field& field) { field = get<Field>(column++); });
      return row;
    } else {
      return static_cast<T>(integer(column));
    }
  }
  void bind_integer(std::int64_t number);

  std::unique_ptr<sqlite3_stmt, void (*)(sqlite3_stmt*)> statement_;
  int bound_ = 0;
};

// One connection, for one thread at a time. Each statement is prepared once.
class Database {
 public:
  enum class Access : std::uint8_t { read, write };

  Database(const std::filesystem::path& file, Access access);

  template <class... Values>
  Rows query(std::string_view sql, const Values&... values) {
    Rows rows(prepare(sql));
    (rows.bind(values), ...);
    return rows;
  }

  // Returns how many rows it changed.
  template <class... Values>
  std::int64_t run(std::string_view sql, const Values&... values) {
    for (Rows rows = query(sql, values...); rows.next();) {
    }
    return changes();
  }

  // The first column of the first row, or 0.
  template <class... Values>
  std::int64_t number(std::string_view sql, const Values&... values) {
    Rows rows = query(sql, values...);
    return rows.next() ? rows.integer(0) : 0;
  }

  void run_script(const std::string& sql);

 private:
  sqlite3_stmt* prepare(std::string_view sql);
  [[nodiscard]] std::int64_t changes() const;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  TextMap<std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;

  friend class Transaction;
};

// Rolls back unless committed.
class Transaction {
 public:
  explicit Transaction(Database& database);
  Transaction(const Transaction&) = delete;
  ~Transaction();

  void commit() { database_.run("COMMIT"); }

 private:
  Database& database_;
};

}  // namespace mm
