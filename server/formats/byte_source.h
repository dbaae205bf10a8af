#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "common/file.h"

namespace mm::formats {

// All that a reader may do with a file.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  [[nodiscard]] virtual std::uint64_t size() const = 0;
  // Fills all of `into`, or fails. The range lies within size().
  [[nodiscard]] virtual Result<void> read(std::uint64_t offset, std::span<char> into) const = 0;
};

using SharedSource = std::shared_ptr<const ByteSource>;

// The first `size` bytes of the file. It has a descriptor of its own, so it may outlive `file`.
Result<SharedSource> source_of(const File& file, std::uint64_t size);
SharedSource source_of(std::string bytes);
// Errc::invalid for anything but a regular file.
Result<SharedSource> open_source(const fs::path& path);

// Opens a file by a name that has passed safe_name(), relative to the inspected file's folder.
// Null says that there is no such file, and an error that this cannot be told.
using OpenCompanion = std::function<Result<SharedSource>(const std::string& name)>;

OpenCompanion companions_in(const fs::path& folder);

}  // namespace mm::formats
