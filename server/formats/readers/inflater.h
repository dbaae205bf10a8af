#pragma once

#include <zlib.h>

#include "server/formats/readers/window.h"

namespace mm::formats {

// Unpacks a range of a file, a block at a time.
class Inflater {
 public:
  enum class Wrapper : std::uint8_t { none, gzip };

  Inflater(Window& file, ByteRange range, Wrapper wrapper);
  Inflater(const Inflater&) = delete;
  ~Inflater();

  // The next `count` bytes, or fewer at the end of the stream. Valid until the next call.
  std::string_view read(std::size_t count);
  [[nodiscard]] bool has_ended() const { return ended_; }
  // Of the first byte that has not been unpacked.
  [[nodiscard]] std::uint64_t position() const { return left_.begin; }

 private:
  Window& file_;
  ByteRange left_;
  z_stream stream_{};
  std::string block_;
  bool ended_ = false;
};

}  // namespace mm::formats
