#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/file.h"
#include "common/units.h"

struct XXH3_state_s;

// Block checksums detect disk damage in a part of a file, many times faster than its SHA-256 would.
namespace mm {

// Stored checksums depend on it.
constexpr std::uint64_t checksum_block_size = 256 * kib;

// One for each block of a file.
using BlockChecksums = std::vector<std::uint64_t>;

std::uint64_t checksum_of(std::string_view bytes);

// The numbers of the blocks that a range touches.
ByteRange blocks_of(ByteRange range);
ByteRange bytes_of_block(std::uint64_t block, std::uint64_t file_size);
// Reads the block, bypassing the file's ReadCheck. Blocks.
Result<std::uint64_t> read_checksum(const File& file, ByteRange block);

std::string encode_checksums(const BlockChecksums& checksums);
// Nothing if the text is damaged, or is not for a file of that size.
std::optional<BlockChecksums> decode_checksums(std::string_view text, std::uint64_t file_size);

// Computes block checksums over consecutive bytes of a file.
class RunningChecksums {
 public:
  explicit RunningChecksums(std::uint64_t offset = 0);

  void add(std::string_view bytes);

  [[nodiscard]] ByteRange range() const { return range_; }
  // One checksum for each block touched, over the bytes added to that block.
  [[nodiscard]] BlockChecksums checksums() const;

 private:
  ByteRange range_;
  BlockChecksums finished_;
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> current_;
};

// Computes block checksums from the writes to an unfinished file, in any order. Thread-safe.
class WriteChecksums {
 public:
  void add(std::uint64_t offset, std::string_view bytes);

  // A short text with the range and checksum of each run of consecutive writes.
  [[nodiscard]] std::string summary() const;
  static std::uint64_t bytes_in(std::string_view summary);
  // Resumes from an earlier summary. False if the file no longer has those bytes. Blocks.
  bool restore(const File& file, std::string_view summary);

  // Reads back only the blocks that no single run of writes has filled. Blocks.
  [[nodiscard]] Result<BlockChecksums> finish(const File& file, std::uint64_t size) const;

 private:
  mutable std::mutex mutex_;
  std::vector<RunningChecksums> spans_;
};

}  // namespace mm
