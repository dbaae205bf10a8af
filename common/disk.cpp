#include "common/disk.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>

namespace mm {
namespace {

Result<void> checked(int status, std::string_view verb, const fs::path& path) {
  if (status != 0) return disk_error(errno, verb, path);
  return {};
}

}  // namespace

Result<File> Disk::open_to_write(const fs::path& path) {
  Fd fd(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!fd) return disk_error(errno, "create", path);
  return File(std::move(fd), path);
}

Result<void> Disk::write(const File& file, std::uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        ::pwrite(file.fd(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return disk_error(errno, "write", file.path());
    bytes.remove_prefix(count);
    offset += count;
  }
  return {};
}

Result<void> Disk::reserve(const File& file, std::uint64_t size) {
  if (size == 0 || ::fallocate(file.fd(), 0, 0, static_cast<off_t>(size)) == 0) return {};
  if (errno == EOPNOTSUPP) return {};
  return disk_error(errno, "make room for", file.path());
}

Result<void> Disk::make_world_readable(const File& file) {
  return checked(::fchmod(file.fd(), 0644), "set the mode of", file.path());
}

Result<void> Disk::sync(const File& file) {
  return checked(::fsync(file.fd()), "sync", file.path());
}

Result<void> Disk::make_directories(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) return disk_error(error.value(), "create", path);
  return {};
}

Result<void> Disk::rename(const fs::path& from, const fs::path& to) {
  return checked(::rename(from.c_str(), to.c_str()), "rename", from);
}

Result<void> Disk::remove(const fs::path& path) {
  if (::unlink(path.c_str()) == 0 || errno == ENOENT) return {};
  return disk_error(errno, "remove", path);
}

Result<void> Disk::sync_directory(const fs::path& path) {
  const Result<File> directory = File::open(path);
  if (!directory) return directory.error();
  return checked(::fsync(directory->fd()), "sync", path);
}

Result<DiskSpace> Disk::space(const fs::path& path) {
  struct statvfs info{};
  MM_TRY(checked(::statvfs(path.c_str(), &info), "measure", path));
  return DiskSpace{info.f_blocks * info.f_frsize, info.f_bavail * info.f_frsize};
}

Result<void> replace_file(Disk& disk, const fs::path& path, std::string_view text,
                          Readers readers) {
  const fs::path next = fs::path(path) += ".new";
  MM_TRY(disk.remove(next));
  const Result<File> file = disk.open_to_write(next);
  if (!file) return file.error();
  MM_TRY(disk.write(*file, 0, text));
  if (readers == Readers::everyone) MM_TRY(disk.make_world_readable(*file));
  MM_TRY(disk.sync(*file));
  MM_TRY(disk.rename(next, path));
  return disk.sync_directory(path.has_parent_path() ? path.parent_path() : ".");
}

}  // namespace mm
