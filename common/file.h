#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <utility>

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

  bool operator==(const FileStatus&) const = default;
};

// An open file, to read. Changes go through Disk.
class File {
 public:
  File(Fd fd, fs::path path) : fd_(std::move(fd)), path_(std::move(path)) {}

  static Result<File> open(const fs::path& path);

  // Fills all of `into`, or fails.
  [[nodiscard]] Result<void> read(std::uint64_t offset, std::span<char> into) const;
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
};

Result<FileStatus> status_of(const fs::path& path);

// A small regular file, whole.
Result<std::string> read_text(const fs::path& path);

// Errc::not_found, no_space, busy (out of descriptors) or disk, by `error_number`.
Error disk_error(int error_number, std::string_view verb, const fs::path& path);

}  // namespace mm
