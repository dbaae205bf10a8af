#pragma once

#include <algorithm>

#include "server/formats/byte_source.h"

namespace mm::formats {

class MemorySource : public ByteSource {
 public:
  explicit MemorySource(std::string bytes) : bytes_(std::move(bytes)) {}

  std::uint64_t size() const override { return bytes_.size(); }
  Result<void> read(std::uint64_t offset, std::span<char> into) const override {
    if (offset > size() || into.size() > size() - offset) {
      return Error{Errc::internal, "a read went past the end of a file"};
    }
    std::copy_n(bytes_.data() + offset, into.size(), into.data());
    return {};
  }

 private:
  std::string bytes_;
};

inline SharedSource source_in_memory(std::string bytes) {
  return std::make_shared<MemorySource>(std::move(bytes));
}

}  // namespace mm::formats
