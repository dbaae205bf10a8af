#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <mutex>

#include "common/disk.h"

namespace mm::test {

// What is left of the changes that were not synced.
enum class Crash : std::uint8_t {
  process,        // All of them.
  power,          // None.
  names_ahead,    // New names and removals, but no bytes: a journal that ran ahead of the data.
  catalog_ahead,  // Only the catalog's.
};

// The files of a folder, by their relative paths.
struct Image {
  struct Entry {
    std::string bytes;
    bool is_public = false;
    auto operator<=>(const Entry&) const = default;
  };
  std::map<fs::path, Entry> files;

  // With old dates, so that the store has only its catalog to go by.
  void write_to(const fs::path& folder) const;
  auto operator<=>(const Image&) const = default;
};

// Stands between a data folder and both the store and SQLite. It lets a test fail any change, and
// knows at every moment what a crash would leave. Syncs are only noted, which keeps it fast.
// One may exist at a time.
class FaultyDisk final : public Disk {
 public:
  // What is in the folder already counts as synced.
  explicit FaultyDisk(fs::path folder);
  FaultyDisk(const FaultyDisk&) = delete;
  ~FaultyDisk() override;

  // Called before each change with its number, from 0. Returns an errno to fail it with, or 0.
  using Hook = std::function<int(std::size_t number)>;
  void before_each(Hook hook);
  [[nodiscard]] std::size_t changes() const;
  [[nodiscard]] Image after(Crash crash) const;

  Result<File> open_to_write(const fs::path& path) override;
  Result<void> write(const File& file, std::uint64_t offset, std::string_view bytes) override;
  Result<void> reserve(const File& file, std::uint64_t size) override;
  Result<void> make_world_readable(const File& file) override;
  Result<void> sync(const File& file) override;
  Result<void> make_directories(const fs::path& path) override;
  Result<void> rename(const fs::path& from, const fs::path& to) override;
  Result<void> remove(const fs::path& path) override;
  Result<void> sync_directory(const fs::path& path) override;
  Result<DiskSpace> space(const fs::path& path) override;

 private:
  class Vfs;

  int next_change();
  Result<void> attempt(const fs::path& path);
  ino_t pin(const fs::path& path);
  void note_synced(const fs::path& path);
  void note_names_synced(const fs::path& folder);
  [[nodiscard]] Image::Entry synced(ino_t inode) const;
  void add_synced_names(const fs::path& folder, Image& image) const;

  const fs::path folder_;
  mutable std::recursive_mutex mutex_;
  Hook hook_;
  std::size_t changes_ = 0;
  std::map<ino_t, File> pinned_;  // Kept open, so that no number comes to mean another file.
  std::map<ino_t, Image::Entry> synced_files_;
  std::map<fs::path, std::map<fs::path, ino_t>> synced_names_;  // A folder's number is 0.
  std::unique_ptr<Vfs> vfs_;
};

}  // namespace mm::test
