#pragma once

#include <memory>

#include "common/file.h"

struct archive;

namespace mm::cli {

// The same members always give the same bytes.
class TarWriter {
 public:
  explicit TarWriter(const File& file);

  Result<void> begin(const std::string& name, std::uint64_t size);
  Result<void> write(std::string_view bytes);
  Result<void> finish();

 private:
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

// Reads a tar, compressed or not, from start to end. Nothing is ever extracted by its name.
class TarReader {
 public:
  struct Member {
    std::string name;
    std::uint64_t size = 0;
  };

  explicit TarReader(const File& file);

  // The next regular file, or nothing at the end.
  Result<std::optional<Member>> next();
  // The next piece of that file, valid until the next call; empty at its end.
  Result<std::string_view> read();

 private:
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  std::string buffer_;
  bool is_open_ = false;
};

}  // namespace mm::cli
