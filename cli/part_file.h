#pragma once

#include "common/disk.h"
#include "common/sha256.h"

namespace mm::cli {

Result<Sha256> hash_of(const File& file);

// A download in progress, stored as NAME.part. It stays for a later run to resume, unless it is
// empty. Only one process has it open at a time.
class PartFile {
 public:
  // Waits for any other process that is writing the same file.
  static Result<PartFile> open(const fs::path& destination);
  PartFile(PartFile&&) = default;
  ~PartFile();

  [[nodiscard]] const File& file() const { return file_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  Result<void> append(std::string_view bytes);
  // Empties the file. The label identifies the version of the bytes that follow.
  Result<void> restart(std::string_view label);
  [[nodiscard]] std::string label() const;
  // Renames the file to its destination, durably.
  Result<void> publish();

 private:
  PartFile(File file, fs::path destination, std::uint64_t size)
      : file_(std::move(file)), destination_(std::move(destination)), size_(size) {}
  [[nodiscard]] fs::path label_file() const { return fs::path(file_.path()) += ".info"; }

  Disk disk_;
  File file_;
  fs::path destination_;
  std::uint64_t size_;
  bool is_published_ = false;
};

}  // namespace mm::cli
