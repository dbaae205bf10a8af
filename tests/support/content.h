#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace mm::test {

constexpr std::size_t kib = 1024;
constexpr std::size_t mib = 1024 * kib;

// Bytes without a pattern, so that any shift or splice shows. The same for the same seed.
std::string weights(std::size_t size, unsigned seed = 0);

std::string sha256_hex(std::string_view data);

// The value of a Repr-Digest field (RFC 9530).
std::string repr_digest(std::string_view data);

}  // namespace mm::test
