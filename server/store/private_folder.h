#pragma once

#include <optional>
#include <vector>

#include "common/disk.h"

namespace mm {

// The directories that may hold a user's private folders, best first.
struct PrivateRoots {
  static PrivateRoots from_environment();

  std::vector<fs::path> lasting;
  std::vector<fs::path> temporary;
};

// Where jobs and commands keep the keys and private files of one data folder. A CI cache exposes
// the data folder to pull requests, so the data folder holds only the private folder's name.
class PrivateFolder {
 public:
  // Nothing if this user has no private folder for that data folder.
  static std::optional<fs::path> find(const fs::path& data_folder, const PrivateRoots& roots);
  // Makes it if need be. No other data folder can use it for as long as the object lives.
  static Result<PrivateFolder> claim(Disk& disk, const fs::path& data_folder,
                                     const PrivateRoots& roots);

  [[nodiscard]] const fs::path& path() const { return path_; }

  // Lets this user's later jobs find the folder under another HOME.
  void leave_link(const PrivateRoots& roots) const;
  // Removes the files of sibling private folders whose data folders are gone. Their keys stay,
  // since a data folder may only have been moved.
  void remove_orphaned_files() const;

 private:
  PrivateFolder(fs::path path, File lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  static Result<PrivateFolder> claim_at(Disk& disk, const fs::path& data_folder,
                                        const fs::path& path);

  fs::path path_;
  File lock_;
};

bool is_owned_by_user(const fs::path& path);
bool lies_in(const fs::path& path, const fs::path& folder);

}  // namespace mm
