#include "server/mirror/serve/block_hashes.h"

#include <utility>

namespace mm {

void BlockHashes::add(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, block_size - size_ % block_size);
    open_block_.update(part);
    size_ += part.size();
    bytes.remove_prefix(part.size());
    if (size_ % block_size == 0)
      hashes_.push_back(std::exchange(open_block_, Hasher(Algorithm::sha256)).sha256());
  }
}

void BlockHashes::rewind() {
  if (hashes_.size() * block_size < size_) hashes_.push_back(open_block_.sha256());
  matched_ = 0;
  unmatched_.clear();
}

std::optional<std::string> BlockHashes::match(std::string_view bytes) {
  unmatched_ += bytes;
  if (unmatched_.size() > size_ - matched_) return std::nullopt;
  std::string sound;
  while (!unmatched_.empty()) {
    const std::size_t length = std::min<std::uint64_t>(block_size, size_ - matched_);
    if (unmatched_.size() < length) break;
    const std::string_view block = std::string_view(unmatched_).substr(0, length);
    if (Sha256::of(block) != hashes_[matched_ / block_size]) return std::nullopt;
    sound += block;
    matched_ += length;
    unmatched_.erase(0, length);
  }
  return sound;
}

}  // namespace mm
