#include "common/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <vector>

#include <linux/openat2.h>
#include <sys/syscall.h>
#include "common/units.h"

namespace mm {
namespace {

FileStatus status_in(const struct stat& info) {
  return {
      .size = static_cast<std::uint64_t>(info.st_size),
      .modified = Time(std::chrono::seconds(info.st_mtim.tv_sec) +
                       Duration(info.st_mtim.tv_nsec / 1'000'000)),
      .linked = info.st_nlink > 0,
      .world_readable = (info.st_mode & S_IROTH) != 0,
      .inode = info.st_ino,
      .changed = std::chrono::seconds(info.st_ctim.tv_sec) +
                 std::chrono::nanoseconds(info.st_ctim.tv_nsec),
  };
}

}  // namespace

Fd::~Fd() {
  if (fd_ >= 0) ::close(fd_);
}

Result<File> File::open(const fs::path& path) {
  Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return disk_error(errno, "open", path);
  return File(std::move(fd), path);
}

Result<File> File::duplicate() const {
  Fd copy(::fcntl(fd(), F_DUPFD_CLOEXEC, 0));
  if (!copy) return disk_error(errno, "open", path_);
  File file(std::move(copy), path_);
  file.check_ = check_;
  return file;
}

Result<void> File::read(std::uint64_t offset, std::span<char> into) const {
  const ByteRange range{offset, offset + into.size()};
  if (check_ && !check_->has_passed(*this, range)) MM_TRY(check_->check(*this, range));
  return read_unchecked(offset, into);
}

Result<void> File::read_unchecked(std::uint64_t offset, std::span<char> into) const {
  while (!into.empty()) {
    const ssize_t count = ::pread(fd(), into.data(), into.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return disk_error(count == 0 ? ENODATA : errno, "read", path_);
    into = into.subspan(count);
    offset += count;
  }
  return {};
}

bool File::read_if_cached(std::uint64_t offset, std::span<char> into) const {
  const iovec room{into.data(), into.size()};
  return ::preadv2(fd(), &room, 1, static_cast<off_t>(offset), RWF_NOWAIT) == std::ssize(into);
}

Result<void> File::for_each_block(ByteRange range,
                                  const std::function<void(std::string_view)>& visit) const {
  static thread_local std::vector<char> buffer(128 * kib);
  for (; !range.empty(); range.begin += buffer.size()) {
    const std::size_t count = range.first(buffer.size()).size();
    MM_TRY(read(range.begin, {buffer.data(), count}));
    visit({buffer.data(), count});
  }
  return {};
}

bool File::is_cached(ByteRange range) const {
  if (check_) return check_->has_passed(*this, range);
  const auto has_page = [this](std::uint64_t offset) {
    char byte = 0;
    errno = 0;
    return read_if_cached(offset, {&byte, 1}) || errno != EAGAIN;
  };
  // Pages are loaded and evicted in long runs, so only the two ends are tested.
  return range.empty() || (has_page(range.end - 1) && has_page(range.begin));
}

// Reads instead of fadvise: the kernel then reads ahead, and allocates pages in large runs.
Result<void> File::prefetch(ByteRange range) const {
  if (check_) return check_->check(*this, range);
  return for_each_block(range, [](std::string_view /*block*/) {});
}

Result<FileStatus> File::status() const {
  struct stat info{};
  if (::fstat(fd(), &info) != 0) return disk_error(errno, "examine", path_);
  return status_in(info);
}

Fd open_if_cached(const char* path) {
  const open_how how{.flags = O_RDONLY | O_CLOEXEC, .resolve = RESOLVE_CACHED};
  return Fd(static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how)));
}

Result<FileStatus> status_of(const fs::path& path) {
  struct stat info{};
  if (::stat(path.c_str(), &info) != 0) return disk_error(errno, "examine", path);
  return status_in(info);
}

Result<std::string> read_text(const fs::path& path) {
  const Result<File> file = File::open(path);
  if (!file) return file.error();
  const Result<FileStatus> status = file->status();
  if (!status) return status.error();
  if (status->size > 256 * mib) return disk_error(EFBIG, "read", path);
  std::string text(status->size, '\0');
  MM_TRY(file->read(0, text));
  return text;
}

Error disk_error(int error_number, std::string_view verb, const fs::path& path) {
  const std::string cause = fmt::format("cannot {} {}: {}", verb, path.string(),
                                        std::generic_category().message(error_number));
  switch (error_number) {
    case ENOENT: return {Errc::not_found, cause, "check the path"};
    case ENOSPC:
    case EDQUOT:
    case EFBIG: return {Errc::no_space, cause, "free some space on that disk"};
    case EMFILE:
    case ENFILE: return {Errc::busy, cause, "try again, or raise the limit on open files"};
    default: return {Errc::disk, cause, "check that disk and its permissions"};
  }
}

}  // namespace mm
