#include "server/store/checksums.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <charconv>
#include <iterator>
#include <new>

#include "common/text.h"

namespace mm {
namespace {

constexpr std::size_t checksum_digits = 16;

// "BEGIN-END:CHECKSUM"
std::string summary_of(const RunningChecksums& span) {
  const BlockChecksums checksums = span.checksums();
  return fmt::format("{}-{}:{:x}", span.range().begin, span.range().end,
                     XXH3_64bits(checksums.data(), checksums.size() * sizeof(std::uint64_t)));
}

ByteRange range_in(std::string_view summary) {
  const auto [begin, end] = cut(cut(summary, ':').first, '-');
  return {parse_number(begin).value_or(0), parse_number(end).value_or(0)};
}

}  // namespace

std::uint64_t checksum_of(std::string_view bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

ByteRange blocks_of(ByteRange range) {
  if (range.empty()) return {};
  return {range.begin / checksum_block_size, (range.end - 1) / checksum_block_size + 1};
}

ByteRange bytes_of_block(std::uint64_t block, std::uint64_t file_size) {
  return ByteRange{block * checksum_block_size, file_size}.first(checksum_block_size);
}

Result<std::uint64_t> read_checksum(const File& file, ByteRange block) {
  static thread_local std::vector<char> buffer(checksum_block_size);
  MM_TRY(file.read_unchecked(block.begin, {buffer.data(), block.size()}));
  return checksum_of({buffer.data(), block.size()});
}

// The text ends with its own checksum, so that catalog damage is not mistaken for file damage.
std::string encode_checksums(const BlockChecksums& checksums) {
  std::string text;
  for (const std::uint64_t checksum : checksums)
    fmt::format_to(std::back_inserter(text), "{:016x}", checksum);
  text += fmt::format("{:016x}", checksum_of(text));
  return text;
}

std::optional<BlockChecksums> decode_checksums(std::string_view text, std::uint64_t file_size) {
  BlockChecksums checksums(blocks_of({0, file_size}).size() + 1);
  if (text.size() != checksums.size() * checksum_digits) return std::nullopt;
  for (std::size_t at = 0; at < checksums.size(); ++at) {
    const char* digits = &text[at * checksum_digits];
    std::from_chars(digits, digits + checksum_digits, checksums[at], 16);
  }
  text.remove_suffix(checksum_digits);
  if (checksums.back() != checksum_of(text)) return std::nullopt;
  checksums.pop_back();
  return checksums;
}

RunningChecksums::RunningChecksums(std::uint64_t offset)
    : range_{offset, offset},
      current_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  if (!current_) throw std::bad_alloc();
  XXH3_64bits_reset(current_.get());
}

void RunningChecksums::add(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view piece =
        bytes.substr(0, checksum_block_size - range_.end % checksum_block_size);
    XXH3_64bits_update(current_.get(), piece.data(), piece.size());
    bytes.remove_prefix(piece.size());
    range_.end += piece.size();
    if (range_.end % checksum_block_size != 0) continue;
    finished_.push_back(XXH3_64bits_digest(current_.get()));
    XXH3_64bits_reset(current_.get());
  }
}

BlockChecksums RunningChecksums::checksums() const {
  BlockChecksums all = finished_;
  if (all.size() < blocks_of(range_).size()) all.push_back(XXH3_64bits_digest(current_.get()));
  return all;
}

void WriteChecksums::add(std::uint64_t offset, std::string_view bytes) {
  const std::scoped_lock lock(mutex_);
  const auto before = std::ranges::find(
      spans_, offset, [](const RunningChecksums& span) { return span.range().end; });
  (before != spans_.end() ? *before : spans_.emplace_back(offset)).add(bytes);
}

std::string WriteChecksums::summary() const {
  const std::scoped_lock lock(mutex_);
  std::string text;
  for (const RunningChecksums& span : spans_) text += summary_of(span) + " ";
  return text;
}

std::uint64_t WriteChecksums::bytes_in(std::string_view summary) {
  std::uint64_t bytes = 0;
  for (const std::string_view span : split(summary, ' ')) bytes += range_in(span).size();
  return bytes;
}

bool WriteChecksums::restore(const File& file, std::string_view summary) {
  const std::scoped_lock lock(mutex_);
  for (const std::string_view expected : split(summary, ' ')) {
    const ByteRange range = range_in(expected);
    RunningChecksums& span = spans_.emplace_back(range.begin);
    const Result<void> read =
        file.for_each_block(range, [&](std::string_view bytes) { span.add(bytes); });
    if (!read || summary_of(span) != expected) return false;
  }
  return true;
}

Result<BlockChecksums> WriteChecksums::finish(const File& file, std::uint64_t size) const {
  const std::scoped_lock lock(mutex_);
  BlockChecksums all(blocks_of({0, size}).size());
  // A block that two runs of writes touch may have been overwritten.
  enum class Seen : std::uint8_t { never, whole, in_parts };
  std::vector<Seen> seen(all.size(), Seen::never);
  for (const RunningChecksums& span : spans_) {
    const BlockChecksums checksums = span.checksums();
    const ByteRange blocks = blocks_of(span.range().within({0, size}));
    for (std::uint64_t block = blocks.begin; block < blocks.end; ++block) {
      const bool is_whole =
          bytes_of_block(block, open_end).within(span.range()) == bytes_of_block(block, size);
      seen[block] = is_whole && seen[block] == Seen::never ? Seen::whole : Seen::in_parts;
      all[block] = checksums[block - blocks.begin];
    }
  }
  for (std::size_t block = 0; block < all.size(); ++block) {
    if (seen[block] == Seen::whole) continue;
    const Result<std::uint64_t> read = read_checksum(file, bytes_of_block(block, size));
    if (!read) return read.error();
    all[block] = *read;
  }
  return all;
}

}  // namespace mm
