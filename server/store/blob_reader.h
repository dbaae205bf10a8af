#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "server/store/cached_pages.h"
#include "server/store/checksums.h"

namespace mm {

// Which blocks of one stored file have matched their checksums. A block stays checked until it
// leaves the page cache or the file is written to. All readers of the file share one instance.
class CheckedBlocks {
 public:
  CheckedBlocks(BlockChecksums checksums, const FileStatus& status);

  [[nodiscard]] bool are_of(const FileStatus& status) const;
  // True if every block of the range is still checked. Takes no lock.
  [[nodiscard]] bool include(ByteRange range, const FileStatus& status) const;

  // Call before any read of the range, since a read hides which pages came from the disk.
  void prepare_for_read(const File& file, const CachedPages& cached, ByteRange range);
  // Checks the range's unchecked blocks. False if a checksum does not match. Blocks.
  Result<bool> check(const File& file, const FileStatus& status, ByteRange range);

  void note_damage();
  [[nodiscard]] bool is_damaged() const { return is_damaged_; }
  [[nodiscard]] std::uint64_t file_size() const { return size_; }
  [[nodiscard]] std::size_t memory() const;

 private:
  void forget(ByteRange blocks);

  const BlockChecksums checksums_;
  const std::uint64_t size_;
  const std::uint64_t inode_;
  std::mutex mutex_;  // Keeps a block that was read before a change from passing after it.
  std::atomic<std::chrono::nanoseconds> changed_;
  std::vector<std::atomic<Instant>> valid_until_;
  std::atomic<bool> is_damaged_ = false;
};

// The check on every open stored file, whatever it is read for.
class BlobReader final : public ReadCheck {
 public:
  // `why` ends a sentence about the file.
  using OnDamage = std::function<void(const File& file, const std::string& why)>;

  BlobReader(std::shared_ptr<CheckedBlocks> blocks, OnDamage on_damage)
      : blocks_(std::move(blocks)),
        cached_(blocks_->file_size()),
        on_damage_(std::move(on_damage)) {}

  [[nodiscard]] bool has_passed(const File& file, ByteRange range) const override;
  [[nodiscard]] Result<void> check(const File& file, ByteRange range) const override;
  [[nodiscard]] bool has_found_damage() const override { return blocks_->is_damaged(); }

 private:
  const std::shared_ptr<CheckedBlocks> blocks_;
  const CachedPages cached_;
  const OnDamage on_damage_;
};

Error stored_file_damaged(const File& file);

}  // namespace mm
