#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string_view>

#include "common/disk.h"

namespace mm {

// The locks by which the processes on one data folder take turns. Each is a byte of the folder's
// lock file, so the kernel frees it when its holder dies. Any thread may call it.
class FolderLocks {
 public:
  // A lock of this process as a whole. Its threads need a mutex besides.
  using Lease = std::shared_ptr<const void>;

  // Held for short steps, and taken in this order. The lock is recursive, and waits.
  class Mutex {
   public:
    Mutex(FolderLocks& locks, std::string_view name) : locks_(locks), name_(name) {}
    void lock();
    void unlock();

   private:
    FolderLocks& locks_;
    const std::string_view name_;
    std::recursive_mutex threads_;
    unsigned depth_ = 0;
  };
  Mutex setup{*this, "setup"};  // Making and moving the folder's keys.
  Mutex space{*this, "space"};
  Mutex blobs{*this, "blobs"};
  Mutex catalog{*this, "catalog"};

  // Errc::conflict if a release that cannot share the folder is using it.
  static Result<std::unique_ptr<FolderLocks>> open(Disk& disk, const fs::path& folder);

  // Null if another process has a lease with this name. It must not outlive this object.
  Lease try_lease(const std::string& name);
  // Like try_lease(), but other processes can share it too.
  Lease share(const std::string& name);
  [[nodiscard]] bool is_leased_elsewhere(std::string_view name) const;

 private:
  explicit FolderLocks(File file) : file_(std::move(file)) {}

  Lease lease(const std::string& name, short type);

  const File file_;
  std::mutex mutex_;
  std::map<std::string, unsigned> leases_;  // How many there are of each name.
};

// Locks a folder's whole lock file. Errc::conflict if another process has it in a way that excludes
// this one.
enum class FolderUse : std::uint8_t { shared, exclusive };
Result<File> lock_folder(Disk& disk, const fs::path& folder, FolderUse use);

}  // namespace mm
