#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <utility>

#include <memory>
#include "common/byte_range.h"
#include "common/clock.h"
#include "common/result.h"

namespace mm {

namespace fs = std::filesystem;

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  [[nodiscard]] int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

struct FileStatus {
  std::uint64_t size = 0;
  Time modified;
  bool linked = true;  // False once its name is gone.
  bool world_readable = false;
  // These show a change that has kept the size and the date, since no program can set them.
  std::uint64_t inode = 0;
  std::chrono::nanoseconds changed{};

  bool operator==(const FileStatus&) const = default;
};

class File;

// Verifies a file's bytes before anyone reads them. Thread-safe.
class ReadCheck {
 public:
  virtual ~ReadCheck() = default;

  // True if the range is in the page cache, and was verified since it was loaded. Does not block.
  [[nodiscard]] virtual bool has_passed(const File& file, ByteRange range) const = 0;
  // Loads and verifies the range, or fails. Blocks.
  [[nodiscard]] virtual Result<void> check(const File& file, ByteRange range) const = 0;
  [[nodiscard]] virtual bool has_found_damage() const = 0;
};

// An open file, to read. Changes go through Disk.
class File {
 public:
  File(Fd fd, fs::path path) : fd_(std::move(fd)), path_(std::move(path)) {}

  static Result<File> open(const fs::path& path);
  // With a descriptor of its own, and the same check.
  [[nodiscard]] Result<File> duplicate() const;

  // From now on, only bytes that pass are read or count as cached.
  void set_check(std::shared_ptr<const ReadCheck> check) { check_ = std::move(check); }
  [[nodiscard]] bool is_damaged() const { return check_ && check_->has_found_damage(); }

  // Fills all of `into`, or fails.
  [[nodiscard]] Result<void> read(std::uint64_t offset, std::span<char> into) const;
  // The same without the check, as for a range that is_cached() or prefetch() has just passed.
  [[nodiscard]] Result<void> read_unchecked(std::uint64_t offset, std::span<char> into) const;
  // The same, but returns false rather than wait for the disk.
  [[nodiscard]] bool read_if_cached(std::uint64_t offset, std::span<char> into) const;
  [[nodiscard]] Result<void> for_each_block(
      ByteRange range, const std::function<void(std::string_view)>& visit) const;
  // Whether reading that range is likely to need no wait for the disk.
  [[nodiscard]] bool is_cached(ByteRange range) const;
  // Brings the range into the page cache, and waits until it is there.
  [[nodiscard]] Result<void> prefetch(ByteRange range) const;
  [[nodiscard]] Result<FileStatus> status() const;

  [[nodiscard]] int fd() const { return fd_.get(); }
  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  Fd fd_;
  fs::path path_;
  std::shared_ptr<const ReadCheck> check_;
};

// Fails rather than wait for the disk, and so may run on a network thread.
Fd open_if_cached(const char* path);
Result<FileStatus> status_of(const fs::path& path);

// A small regular file, whole.
Result<std::string> read_text(const fs::path& path);

// Errc::not_found, no_space, busy (out of descriptors) or disk, by `error_number`.
Error disk_error(int error_number, std::string_view verb, const fs::path& path);

}  // namespace mm
