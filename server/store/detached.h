#pragma once

#include <string>
#include <string_view>

namespace mm {

// Uploads, and what a source was found to have, are stored under keys that no request leads to.
// They can be had by hash, and are evicted like any cache entry unless a mapping takes them up.
constexpr std::string_view detached_prefix = "aside:";

inline std::string detached_key(std::string_view key) {
  return std::string(detached_prefix).append(key);
}

}  // namespace mm
