#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <type_traits>
#include <vector>

#include "common/file.h"
#include "common/sqlite.h"
#include "server/store/folder_locks.h"

namespace mm {

enum class Durability : std::uint8_t {
  relaxed,  // Survives the process, but perhaps not a power cut.
  full,
};

// The SQLite database. Only one connection of all processes writes or checkpoints at a time,
// since two can corrupt the log in SQLite before 3.51.3. Every call blocks.
class Catalog {
 public:
  static Result<std::unique_ptr<Catalog>> open(const fs::path& file,
                                               FolderLocks::Mutex& writer_mutex);
  Catalog(const Catalog&) = delete;
  ~Catalog();

  // Calls function(database, args...) on a read-only connection.
  template <class Function, class... Args>
  auto read(Function function, const Args&... args) {
    return guarded([&] {
      const Reader reader = borrow_reader();
      return function(*reader, args...);
    });
  }

  // Like read(), but in one transaction on the writer. A Durability::full write fails if the
  // catalog's files have been deleted or replaced.
  template <class Function, class... Args>
  auto write(Durability durability, Function function, const Args&... args) {
    return guarded([&] {
      const std::scoped_lock lock(writer_mutex_);
      set_durability(durability);
      Transaction transaction(*writer_);
      if constexpr (std::is_void_v<decltype(function(*writer_, args...))>) {
        function(*writer_, args...);
        commit(transaction);
      } else {
        auto result = function(*writer_, args...);
        commit(transaction);
        return result;
      }
    });
  }

  // True once any call has found the database corrupt. The flag is never cleared.
  [[nodiscard]] bool is_damaged() const { return is_damaged_; }

 private:
  struct GiveBack {
    Catalog* catalog;
    void operator()(Database* reader) const;
  };
  using Reader = std::unique_ptr<Database, GiveBack>;

  Catalog(fs::path file, FolderLocks::Mutex& writer_mutex)
      : file_(std::move(file)), writer_mutex_(writer_mutex) {}

  template <class Function>
  Result<std::invoke_result_t<Function>> guarded(Function function) {
    try {
      if constexpr (std::is_void_v<std::invoke_result_t<Function>>) {
        function();
        return {};
      } else {
        return function();
      }
    } catch (const SqliteError& error) {
      if (error.damaged) is_damaged_ = true;
      return error_for(error);
    }
  }

  [[nodiscard]] Error error_for(const SqliteError& error) const;
  void set_durability(Durability durability);
  void commit(Transaction& transaction) const;
  Reader borrow_reader();

  const fs::path file_;
  std::vector<std::pair<fs::path, std::uint64_t>>
      inodes_;  // Of the files that the writer has open.
  std::atomic<bool> is_damaged_ = false;
  FolderLocks::Mutex& writer_mutex_;
  std::unique_ptr<Database> writer_;
  Durability durability_ = Durability::full;
  std::mutex readers_mutex_;
  std::vector<std::unique_ptr<Database>> idle_readers_;
};

}  // namespace mm
