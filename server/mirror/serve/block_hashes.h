#pragma once

#include <vector>

#include "common/crypto.h"
#include "common/units.h"

namespace mm {

// Lets a file that cannot be stored be verified before it is sent. The first read records a hash
// for each block, and the second read releases a block only once it has matched.
class BlockHashes {
 public:
  static constexpr std::size_t block_size = 4 * mib;

  void add(std::string_view bytes);

  // Starts or restarts the second read.
  void rewind();
  // Returns the blocks that these bytes complete, or nullopt if one differs from the first read.
  std::optional<std::string> match(std::string_view bytes);

 private:
  std::vector<Sha256> hashes_;
  Hasher open_block_{Algorithm::sha256};
  std::uint64_t size_ = 0;
  std::uint64_t matched_ = 0;
  std::string unmatched_;
};

}  // namespace mm
