#include "server/formats/readers/window.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/units.h"

namespace mm::formats {
namespace {

// A step is one small read from the buffer, about 10 ns.
constexpr std::uint64_t quick_steps = 50'000'000;
constexpr std::uint64_t steps_per_load = 200;
constexpr std::uint64_t page_size = 4 * kib;

}  // namespace

Budget Budget::of(bool thorough) {
  return thorough ? Budget{200 * quick_steps, 1 * gib} : Budget{quick_steps, 32 * mib};
}

void Budget::spend(std::uint64_t count) {
  if (count > steps) throw GaveUp{"it has too many parts to check them all; try --thorough"};
  steps -= count;
}

void Budget::keep(std::uint64_t bytes) {
  if (bytes > memory) throw GaveUp{"it has too many parts to list them all; try --thorough"};
  memory -= bytes;
}

std::uint64_t big_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<unsigned char>(byte);
  return number;
}

void Window::require(std::uint64_t offset, std::uint64_t count, std::string_view what) const {
  if (offset <= size_ && count <= size_ - offset) return;
  throw Broken{
      fmt::format("cut off or damaged: {} needs {} bytes at offset {}, but the file "
                  "ends at {}",
                  what, count, offset, size_)};
}

std::string_view Window::view(std::uint64_t offset, std::uint64_t count) {
  budget_.spend(1 + count / 64);
  const std::uint64_t skip = offset - buffer_at_;
  if (offset < buffer_at_ || skip > buffer_.size() || count > buffer_.size() - skip) {
    load(offset, count);
  }
  return {buffer_.data() + (offset - buffer_at_), count};
}

void Window::load(std::uint64_t offset, std::uint64_t count) {
  require(offset, count, "a field");
  budget_.spend(steps_per_load);
  // After a jump over weights the next one is likely near, so little is read. The page's start is
  // included for the formats that step backwards.
  const bool follows = offset >= buffer_at_ && offset <= buffer_at_ + buffer_.size();
  const std::uint64_t begin = offset - offset % page_size;
  const std::uint64_t ahead = begin + (follows ? block_size : page_size);
  buffer_.resize(std::min(size_, std::max(offset + count, ahead)) - begin);
  buffer_at_ = begin;
  if (const Result<void> read = source_.read(begin, buffer_); !read) {
    buffer_.clear();
    throw Unreadable{read.error()};
  }
}

std::string_view Window::up_to(std::uint64_t offset, std::uint64_t count) {
  if (offset >= size_) return {};
  return view(offset, std::min(count, size_ - offset));
}

std::string Window::text(ByteRange range) {
  if (range.size() > block_size) {
    throw GaveUp{fmt::format("the name at offset {} is too long to read", range.begin)};
  }
  return std::string(view(range.begin, range.size()));
}

std::string Window::excerpt(ByteRange range) {
  return formats::excerpt(view(range.begin, range.first(excerpt_size + 1).size()));
}

ByteRange Cursor::take(std::uint64_t count) {
  if (count > left()) {
    if (end_ == file_->size()) file_->require(at_, count, "a field");
    throw Broken{fmt::format("damaged: the {} bytes at offset {} overrun the part that holds them",
                             count, at_)};
  }
  at_ += count;
  return {at_ - count, at_};
}

std::string excerpt(std::string_view text) {
  return std::string(text.substr(0, excerpt_size)).append(text.size() > excerpt_size ? "..." : "");
}

}  // namespace mm::formats
