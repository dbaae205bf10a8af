#pragma once

#include <optional>
#include <vector>

#include "common/disk.h"

namespace mm {

// The places where a user's private folders may lie, best first.
struct PrivateRoots {
  static PrivateRoots from_environment();

  std::vector<fs::path> lasting;
  std::vector<fs::path> temporary;
};

// Where jobs and commands keep the keys and the private files of one data folder. A CI cache hands
// that folder to pull requests, so it holds only this one's name.
class PrivateFolder {
 public:
  // If this user has one for that data folder.
  static std::optional<fs::path> find(const fs::path& data_folder, const PrivateRoots& roots);
  // Makes it if need be. This process owns it for as long as the object lives.
  static Result<PrivateFolder> claim(Disk& disk, const fs::path& data_folder,
                                     const PrivateRoots& roots);

  [[nodiscard]] const fs::path& path() const { return path_; }

  // Frees the room that the files of deleted data folders take beside it. Their keys stay, since a
  // data folder may only have been moved.
  void remove_orphaned_files() const;

 private:
  PrivateFolder(fs::path path, File lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  static Result<PrivateFolder> claim_at(Disk& disk, const fs::path& data_folder,
                                        const fs::path& path);

  fs::path path_;
  File lock_;
};

// Takes the lock that is a file of this folder. Errc::conflict if another process has it.
Result<File> lock_folder(Disk& disk, const fs::path& folder);

bool is_owned_by_user(const fs::path& path);
bool lies_in(const fs::path& path, const fs::path& folder);

}  // namespace mm
