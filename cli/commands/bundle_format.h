#pragma once

#include <string>
#include <string_view>

#include "common/sha256.h"

// A bundle is a tar of a fully pinned map, and of the files that it pins, named by their hashes.
namespace mm::cli {

// Comes first, and covers the two members that no hash names. An older bundle lacks it.
constexpr std::string_view bundled_checksums = "SHA256SUMS";
constexpr std::string_view bundled_map = "url_map.json";
// By commit, what upstream said about each of a snapshot's files and listings.
constexpr std::string_view bundled_records = "snapshots.json";
constexpr std::string_view bundled_files = "sha256/";
constexpr std::string_view bundled_replies = "replies/";

// As sha256sum writes them. `records` is empty if the bundle has none.
inline std::string bundle_checksums(std::string_view map, std::string_view records) {
  const auto line = [](std::string_view text, std::string_view name) {
    return Sha256::of(text).hex().append("  ").append(name).append("\n");
  };
  return line(map, bundled_map) + (records.empty() ? "" : line(records, bundled_records));
}

}  // namespace mm::cli
