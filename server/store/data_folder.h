#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/disk.h"
#include "common/sha256.h"
#include "config/settings.h"
#include "server/store/folder_locks.h"
#include "server/store/private_folder.h"

namespace mm {

// A folder with stored files: the data folder, or its private folder.
struct FileArea {
  // A blob's path, relative to `root`.
  static fs::path name_of(const Sha256& sha256);

  [[nodiscard]] fs::path blob(const Sha256& sha256) const { return root / name_of(sha256); }
  [[nodiscard]] fs::path blobs() const { return root / "blobs" / "sha256"; }
  [[nodiscard]] fs::path fills() const { return root / "fills"; }
  [[nodiscard]] fs::path damaged() const { return root / "damaged"; }

  fs::path root;
};

// A data folder. Any number of jobs may use it at once, and with them either a server or any
// number of commands.
class DataFolder {
 public:
  // Makes the folder if need be. Errc::conflict, except for a job, if a server has it.
  static Result<DataFolder> claim(Disk& disk, const fs::path& path, Role role,
                                  const PrivateRoots& roots);

  // Where the process that owns `folder` keeps its generated admin token.
  static fs::path admin_token_file(const fs::path& folder);

  // Moves the keys into a server's folder, and out of any other.
  Result<void> place_keys(Disk& disk) const;
  // True for a server's folder, which holds its own keys and any private files that it has.
  [[nodiscard]] bool is_servers() const { return is_servers_; }

  [[nodiscard]] FolderLocks& locks() const { return *locks_; }
  [[nodiscard]] const fs::path& path() const { return main().root; }
  [[nodiscard]] fs::path catalog() const { return path() / "catalog.sqlite"; }
  [[nodiscard]] fs::path maps() const { return path() / "maps"; }
  [[nodiscard]] fs::path secret() const;
  [[nodiscard]] fs::path fleet_key() const;
  [[nodiscard]] fs::path admin_token() const;
  [[nodiscard]] fs::path ca_folder() const;

  [[nodiscard]] const std::vector<FileArea>& areas() const { return areas_; }
  [[nodiscard]] const FileArea& main() const { return areas_.front(); }
  [[nodiscard]] const FileArea& area_for_private_files() const;
  [[nodiscard]] const FileArea& area_of(const fs::path& file) const;
  // The path of `name` in the area that has it, or else in the main area.
  [[nodiscard]] fs::path locate(const fs::path& name) const;
  // A rename that also works between areas on different disks.
  Result<void> move(Disk& disk, const fs::path& from, const fs::path& to) const;
  void prepare_for_private_files() const;

 private:
  DataFolder(fs::path path, std::unique_ptr<FolderLocks> locks, Role role);

  Result<void> claim_private_folder(Disk& disk, PrivateRoots roots);
  [[nodiscard]] fs::path key_file(std::string_view name) const;

  std::unique_ptr<FolderLocks> locks_;
  FolderLocks::Lease server_lease_;
  Role role_;
  bool is_servers_ = true;
  bool has_running_server_ = false;
  std::optional<PrivateFolder> private_;
  PrivateRoots roots_;
  std::vector<FileArea> areas_;
};

// Reads a random value from a file that only its owner can read, creating it on first use.
Result<std::string> keep_secret(Disk& disk, const fs::path& file);

}  // namespace mm
