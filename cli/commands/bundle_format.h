#pragma once

#include <string_view>

// A bundle is a tar of a fully pinned map, and of the files that it pins, named by their hashes.
namespace mm::cli {

constexpr std::string_view bundled_map = "url_map.json";
// By commit, what the Hub said about each of a snapshot's files and listings.
constexpr std::string_view bundled_records = "snapshots.json";
constexpr std::string_view bundled_files = "sha256/";

}  // namespace mm::cli
