#pragma once

#include <vector>

#include "common/crypto.h"
#include "common/units.h"

namespace mm {

// Lets a file that cannot be kept be checked before it is sent. The first reading leaves a hash
// for each block, and the second gives out a block only once it has matched.
class BlockHashes {
 public:
  static constexpr std::size_t block_size = 4 * mib;

  void add(std::string_view bytes);

  // Begins, or begins again, the second reading.
  void rewind();
  // The blocks that these bytes complete. Nothing if one of them differs from the first reading.
  std::optional<std::string> match(std::string_view bytes);

 private:
  std::vector<Sha256> hashes_;
  Hasher open_block_{Algorithm::sha256};
  std::uint64_t size_ = 0;
  std::uint64_t matched_ = 0;
  std::string unmatched_;
};

}  // namespace mm
