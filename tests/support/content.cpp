#include "tests/support/content.h"

#include <algorithm>
#include <cstring>
#include <random>

#include "common/encoding.h"
#include "common/sha256.h"

namespace mm::test {

std::string weights(std::size_t size, unsigned seed) {
  std::mt19937_64 generator(seed);
  std::string bytes(size, '\0');
  // The leading zeros keep chance from spelling the signature of a real format.
  for (std::size_t at = 2; at < size; at += sizeof(std::uint64_t)) {
    const std::uint64_t word = generator();
    std::memcpy(&bytes[at], &word, std::min(sizeof word, size - at));
  }
  return bytes;
}

std::string sha256_hex(std::string_view data) { return Sha256::of(data).hex(); }

std::string repr_digest(std::string_view data) {
  return "sha-256=:" + to_base64(Sha256::of(data).bytes()) + ":";
}

}  // namespace mm::test
