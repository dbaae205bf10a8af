#pragma once

#include <bit>
#include <cstring>
#include <string>
#include <string_view>

#include "common/byte_range.h"
#include "server/formats/byte_source.h"

namespace mm::formats {

// A reader ends early by throwing one of these three, so that a layout reads straight through.
// None of them leaves server/formats.
struct Broken {
  std::string why;
};
struct GaveUp {
  std::string why;
};
struct Unreadable {
  Error error;
};

// What one inspection may take. Work is counted rather than timed, so a verdict never depends on
// how busy the machine is.
struct Budget {
  std::uint64_t steps = 0;
  std::uint64_t memory = 0;

  static Budget of(bool thorough);
  void spend(std::uint64_t count);
  void keep(std::uint64_t bytes);
};

template <class Number>
Number little_endian(std::string_view bytes) {
  static_assert(std::endian::native == std::endian::little);
  Number number{};
  bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

std::uint64_t big_endian(std::string_view bytes);

// Checked and buffered reads at any offset.
class Window {
 public:
  static constexpr std::uint64_t block_size = 65536;

  Window(const ByteSource& source, Budget& budget)
      : source_(source), budget_(budget), size_(source.size()) {}

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] const ByteSource& source() const { return source_; }
  [[nodiscard]] Budget& budget() const { return budget_; }

  // Throws Broken, naming `what`, unless the file has that range.
  void require(std::uint64_t offset, std::uint64_t count, std::string_view what) const;
  // Valid until the next read. The caller bounds `count`.
  std::string_view view(std::uint64_t offset, std::uint64_t count);
  // The same, but stops at the end of the file.
  std::string_view up_to(std::uint64_t offset, std::uint64_t count);
  // A name or a label; gives up on one that is absurdly long.
  std::string text(ByteRange range);
  // The start of a text of any length.
  std::string excerpt(ByteRange range);

  template <class Number>
  Number number(std::uint64_t offset) {
    return little_endian<Number>(view(offset, sizeof(Number)));
  }

 private:
  void load(std::uint64_t offset, std::uint64_t count);

  const ByteSource& source_;
  Budget& budget_;
  std::uint64_t size_;
  std::string buffer_;
  std::uint64_t buffer_at_ = 0;
};

// Reads one thing after another, within a range.
class Cursor {
 public:
  Cursor(Window& file, ByteRange range) : file_(&file), at_(range.begin), end_(range.end) {}
  explicit Cursor(Window& file) : Cursor(file, {0, file.size()}) {}

  [[nodiscard]] Window& file() const { return *file_; }
  [[nodiscard]] std::uint64_t position() const { return at_; }
  [[nodiscard]] std::uint64_t left() const { return end_ - at_; }

  // Steps over that many bytes, and tells where they are.
  ByteRange take(std::uint64_t count);

  template <class Number>
  Number number() {
    return file_->number<Number>(take(sizeof(Number)).begin);
  }

 private:
  Window* file_;
  std::uint64_t at_;
  std::uint64_t end_;
};

constexpr std::size_t excerpt_size = 1024;
std::string excerpt(std::string_view text);

}  // namespace mm::formats
