#include "server/store/folder_locks.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <cerrno>
#include <cstring>

#include "common/sha256.h"

namespace mm {
namespace {

struct flock byte_for(std::string_view name, short type) {
  std::uint64_t number = 0;
  std::memcpy(&number, Sha256::of(name).bytes().data(), sizeof number);
  return {.l_type = type,
          .l_whence = SEEK_SET,
          .l_start = static_cast<off_t>(number >> 2U),
          .l_len = 1};
}

// These locks belong to the open file, so closing another descriptor does not drop them.
bool set_lock(const File& file, int command, std::string_view name, short type) {
  struct flock byte = byte_for(name, type);
  while (::fcntl(file.fd(), command, &byte) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

}  // namespace

Result<File> lock_folder(Disk& disk, const fs::path& folder, FolderUse use) {
  Result<File> lock = disk.open_to_write(folder / "lock");
  if (!lock || ::flock(lock->fd(), (use == FolderUse::shared ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0)
    return lock;
  if (errno != EWOULDBLOCK) return disk_error(errno, "lock", folder);
  return Error{Errc::conflict,
               fmt::format("the data folder {} is in use by another modelmirror", folder.string()),
               "stop that one, or choose another --data-dir"};
}

Result<std::unique_ptr<FolderLocks>> FolderLocks::open(Disk& disk, const fs::path& folder) {
  Result<File> file = lock_folder(disk, folder, FolderUse::shared);
  if (!file) return file.error();
  // So that no later lock can fail for want of support.
  if (!set_lock(*file, F_OFD_SETLK, "", F_RDLCK))
    return Error{Errc::disk, disk_error(errno, "lock", folder).cause,
                 "put --data-dir on a local disk"};
  return std::unique_ptr<FolderLocks>(new FolderLocks(std::move(*file)));
}

void FolderLocks::Mutex::lock() {
  threads_.lock();
  if (depth_++ == 0) set_lock(locks_.file_, F_OFD_SETLKW, name_, F_WRLCK);
}

void FolderLocks::Mutex::unlock() {
  if (--depth_ == 0) set_lock(locks_.file_, F_OFD_SETLK, name_, F_UNLCK);
  threads_.unlock();
}

FolderLocks::Lease FolderLocks::try_lease(const std::string& name) { return lease(name, F_WRLCK); }

FolderLocks::Lease FolderLocks::share(const std::string& name) { return lease(name, F_RDLCK); }

FolderLocks::Lease FolderLocks::lease(const std::string& name, short type) {
  const std::scoped_lock lock(mutex_);
  if (!leases_.contains(name) && !set_lock(file_, F_OFD_SETLK, name, type)) return nullptr;
  ++leases_[name];
  return {this, [this, name](const void* /*locks*/) {
            const std::scoped_lock releasing(mutex_);
            if (--leases_[name] != 0) return;
            leases_.erase(name);
            set_lock(file_, F_OFD_SETLK, name, F_UNLCK);
          }};
}

bool FolderLocks::is_leased_elsewhere(std::string_view name) const {
  struct flock byte = byte_for(name, F_WRLCK);
  return ::fcntl(file_.fd(), F_OFD_GETLK, &byte) == 0 && byte.l_type != F_UNLCK;
}

}  // namespace mm
