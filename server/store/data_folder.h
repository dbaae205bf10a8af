#pragma once

#include <string>

#include "common/disk.h"

namespace mm {

// A data folder, which this process owns for as long as the object lives.
class DataFolder {
 public:
  // Makes the folder if need be. Errc::conflict if another process has it.
  static Result<DataFolder> claim(Disk& disk, const fs::path& path);

  static fs::path admin_token_file(const fs::path& folder) { return folder / "admin.token"; }

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] fs::path catalog() const { return path_ / "catalog.sqlite"; }
  [[nodiscard]] fs::path secret() const { return path_ / "secret.key"; }
  [[nodiscard]] fs::path blobs() const { return path_ / "blobs" / "sha256"; }
  [[nodiscard]] fs::path fills() const { return path_ / "fills"; }
  [[nodiscard]] fs::path damaged() const { return path_ / "damaged"; }

 private:
  DataFolder(fs::path path, File lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  fs::path path_;
  File lock_;
};

// A random value in a file that only its owner can read, made the first time it is asked for.
Result<std::string> keep_secret(Disk& disk, const fs::path& file);

}  // namespace mm
