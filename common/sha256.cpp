#include "common/sha256.h"

#include <algorithm>

#include "common/crypto.h"
#include "common/encoding.h"

namespace mm {

Sha256 Sha256::of(std::string_view data) {
  Hasher hasher(Algorithm::sha256);
  hasher.update(data);
  return hasher.sha256();
}

std::optional<Sha256> Sha256::from_bytes(std::string_view bytes) {
  Sha256 hash;
  if (bytes.size() != hash.bytes_.size()) return std::nullopt;
  std::ranges::copy(bytes, hash.bytes_.begin());
  return hash;
}

std::optional<Sha256> Sha256::from_hex(std::string_view hex) {
  return from_bytes(mm::from_hex(hex).value_or(""));
}

std::string Sha256::hex() const { return to_hex(bytes()); }

}  // namespace mm
