#pragma once

#include <string>
#include <string_view>

namespace mm {

// Uploads, and samples of what a source serves, are stored under keys that no request leads to.
// They are served by hash, and are evicted like any cache entry unless a mapping uses them.
constexpr std::string_view detached_prefix = "aside:";

inline std::string detached_key(std::string_view key) {
  return std::string(detached_prefix).append(key);
}

}  // namespace mm
