#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "common/file.h"
#include "common/task.h"

namespace mm {

// A stream of bytes to a peer, plain or encrypted. One read and one write may run at a time.
class Transport {
 public:
  virtual ~Transport() = default;

  // 0 at an orderly end, and nothing after a failure.
  virtual Task<std::optional<std::size_t>> read_some(std::span<char> into) = 0;

  virtual Task<bool> write(std::string_view head, std::string_view body) = 0;
  // The range should be in the page cache, or this thread waits for the disk.
  virtual Task<bool> write(std::string_view head, const File& file, ByteRange range) = 0;

  // Closes in order, telling the peer that the data is complete.
  virtual Task<> end() = 0;
  // Closes so that the peer sees that the data is incomplete.
  virtual Task<> abort() = 0;
};

}  // namespace mm
