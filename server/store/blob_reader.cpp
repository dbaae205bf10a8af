#include "server/store/blob_reader.h"

#include <fmt/format.h>

#include <algorithm>

namespace mm {
namespace {

// Another program, such as a backup, can bring a page back into the cache unnoticed.
constexpr Duration lifetime_of_a_check = 1h;
// Far more than the kernel reads beyond what it is asked for.
constexpr std::uint64_t reach_of_read_ahead = 64 * mib;

}  // namespace

CheckedBlocks::CheckedBlocks(BlockChecksums checksums, const FileStatus& status)
    : checksums_(std::move(checksums)),
      size_(status.size),
      inode_(status.inode),
      changed_(status.changed),
      valid_until_(checksums_.size()) {}

bool CheckedBlocks::are_of(const FileStatus& status) const {
  return status.inode == inode_ && status.size == size_ && status.changed == changed_.load();
}

bool CheckedBlocks::include(ByteRange range, const FileStatus& status) const {
  if (!are_of(status) || is_damaged_ || range.end > size_) return false;
  const Instant time = now();
  const ByteRange blocks = blocks_of(range);
  for (std::uint64_t block = blocks.begin; block < blocks.end; ++block) {
    if (valid_until_[block].load() <= time) return false;
  }
  return true;
}

void CheckedBlocks::prepare_for_read(const File& file, const CachedPages& cached, ByteRange range) {
  const ByteRange blocks =
      blocks_of({range.begin, std::min(size_, range.end + reach_of_read_ahead)});
  for (std::uint64_t first = blocks.begin; first < blocks.end; ++first) {
    // Ask the kernel once for each run of checked blocks.
    std::uint64_t end = first;
    while (end < blocks.end && valid_until_[end].load() != Instant()) ++end;
    if (!cached.include(file, {first * checksum_block_size, end * checksum_block_size}))
      forget({first, end});
    first = end;
  }
}

Result<bool> CheckedBlocks::check(const File& file, const FileStatus& status, ByteRange range) {
  if (const std::scoped_lock lock(mutex_); changed_.load() != status.changed) {
    forget({0, checksums_.size()});
    changed_ = status.changed;
  }
  const ByteRange blocks = blocks_of(range.within({0, size_}));
  for (std::uint64_t block = blocks.begin; block < blocks.end; ++block) {
    if (valid_until_[block].load() > now()) continue;
    const Result<std::uint64_t> found = read_checksum(file, bytes_of_block(block, size_));
    if (!found) return found.error();
    if (*found != checksums_[block]) return false;
    const std::scoped_lock lock(mutex_);
    if (changed_.load() == status.changed) valid_until_[block] = now() + lifetime_of_a_check;
  }
  return true;
}

void CheckedBlocks::note_damage() { is_damaged_ = true; }

std::size_t CheckedBlocks::memory() const {
  return sizeof *this + checksums_.size() * (sizeof(std::uint64_t) + sizeof(Instant));
}

void CheckedBlocks::forget(ByteRange blocks) {
  for (std::uint64_t block = blocks.begin; block < blocks.end; ++block)
    valid_until_[block] = Instant();
}

// Test the page cache first: a block is marked unchecked before its pages are reloaded.
bool BlobReader::has_passed(const File& file, ByteRange range) const {
  if (!cached_.include(file, range)) return false;
  const Result<FileStatus> status = file.status();
  return status && blocks_->include(range, *status);
}

Result<void> BlobReader::check(const File& file, ByteRange range) const {
  if (blocks_->is_damaged()) return stored_file_damaged(file);
  const Result<FileStatus> status = file.status();
  if (!status) return status.error();
  blocks_->prepare_for_read(file, cached_, range);
  const Result<bool> is_sound = blocks_->check(file, *status, range);
  if (is_sound && *is_sound) return {};
  // Report first, so that a reader who sees the damage and retries gets a miss.
  on_damage_(file, is_sound ? "no longer has that hash" : "cannot be read");
  blocks_->note_damage();
  return stored_file_damaged(file);
}

Error stored_file_damaged(const File& file) {
  return {Errc::disk, fmt::format("the stored file {} is damaged", file.path().filename().string()),
          "ask for it by its URL to have it fetched again, and check that disk"};
}

}  // namespace mm
