#pragma once

#include <cstdint>
#include <string_view>

#include "common/file.h"

namespace mm {

struct DiskSpace {
  std::uint64_t capacity = 0;
  std::uint64_t available = 0;
};

// Every change to a file goes through here, so that a test can fail or undo any one of them.
// All of it blocks.
class Disk {
 public:
  virtual ~Disk() = default;

  // Creates the file if need be, readable by its owner alone.
  virtual Result<File> open_to_write(const fs::path& path);
  virtual Result<void> write(const File& file, std::uint64_t offset, std::string_view bytes);
  // Claims the blocks now, so that a full disk shows before the first byte.
  virtual Result<void> reserve(const File& file, std::uint64_t size);
  virtual Result<void> make_world_readable(const File& file);
  virtual Result<void> sync(const File& file);

  virtual Result<void> make_directories(const fs::path& path);
  virtual Result<void> rename(const fs::path& from, const fs::path& to);
  // Succeeds if there is no such file.
  virtual Result<void> remove(const fs::path& path);
  virtual Result<void> sync_directory(const fs::path& path);

  virtual Result<DiskSpace> space(const fs::path& path);
};

enum class Readers : std::uint8_t { owner, everyone };

// After a crash the file holds the old text or the new, never a part.
Result<void> replace_file(Disk& disk, const fs::path& path, std::string_view text, Readers readers);

}  // namespace mm
