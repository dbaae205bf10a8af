#include "server/formats/readers/stream.h"

#include <algorithm>
#include <fstream>

#include "common/temporary_folder.h"
#include "common/units.h"

namespace mm::formats {

std::string_view Stream::peek(std::size_t count) {
  while (buffer_.size() - taken_ < count && !has_ended_) {
    buffer_.erase(0, std::exchange(taken_, 0));
    const std::size_t had = buffer_.size();
    buffer_.resize(std::max(count, had + next_read_));
    // Most streams are left after their first bytes.
    next_read_ = std::min<std::size_t>(2 * next_read_, Window::block_size);
    const std::size_t made = produce(std::span(buffer_).subspan(had));
    buffer_.resize(had + made);
    has_ended_ = made == 0;
    budget_.spend(10 + made / 16);
  }
  return std::string_view(buffer_).substr(taken_, count);
}

std::string_view Stream::take(std::size_t count) {
  const std::string_view bytes = peek(count);
  taken_ += bytes.size();
  position_ += bytes.size();
  return bytes;
}

bool Stream::skip(std::uint64_t count) {
  count -= take(std::min<std::uint64_t>(count, buffer_.size() - taken_)).size();
  const std::uint64_t jumped = count > 0 ? jump(count) : 0;
  position_ += jumped;
  for (count -= jumped; count > 0;) {
    const std::size_t taken = take(std::min(count, Window::block_size)).size();
    if (taken == 0) return false;
    count -= taken;
  }
  return true;
}

std::size_t RangeStream::produce(std::span<char> into) {
  const ByteRange piece = left_.first(into.size());
  if (piece.empty()) return 0;
  if (const Result<void> read = source_.read(piece.begin, into.first(piece.size())); !read)
    throw Unreadable{read.error()};
  left_.begin = piece.end;
  return piece.size();
}

std::uint64_t RangeStream::jump(std::uint64_t count) {
  count = std::min(count, left_.size());
  left_.begin += count;
  return count;
}

SharedSource copy_of(Stream& stream) {
  constexpr std::size_t most_in_memory = 4 * mib;
  std::string start;
  while (start.size() < most_in_memory && !stream.peek(1).empty())
    start += stream.take(Window::block_size);
  if (stream.peek(1).empty()) return source_of(std::move(start));

  const Result<TemporaryFolder> folder = TemporaryFolder::make();
  if (!folder) throw Unreadable{folder.error()};
  const fs::path path = folder->path() / "member";
  std::ofstream file(path, std::ios::binary);
  for (std::string_view piece = start; file && !piece.empty();
       piece = stream.take(Window::block_size)) {
    stream.budget().spend(piece.size() / 4);
    file << piece;
  }
  if (!file.flush()) {
    throw Unreadable{{Errc::no_space, "a member of an archive could not be written to $TMPDIR",
                      "make room there"}};
  }
  // It stays open when the folder goes.
  const Result<SharedSource> source = open_source(path);
  if (!source) throw Unreadable{source.error()};
  return *source;
}

}  // namespace mm::formats
