#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/url.h"

// What can be told from the names of files alone.
namespace mm::formats {

// A name from inside a file, as a relative path without "." parts. Nothing if it could lead out of
// the folder: an absolute path, a URL, "..", a backslash or a control character.
std::optional<std::string> safe_name(std::string_view name);

// The decoded last part of the path.
std::string file_name_of(const Url& url);
// Where a companion with that safe name is. The query stays.
Result<Url> url_beside(const Url& url, std::string_view name);

// False for a name that no set is known to use. ONNX external data may still have any name, which
// only its model tells.
bool may_belong_to_set(std::string_view name);

// The files that would be this one's companions if they existed: x.xml for x.bin, x.onnx for
// x.onnx_data, x for x.db, the other shards and their index. Guesses, which inspect() confirms.
std::vector<std::string> companions_by_name(std::string_view name);

// "x.mindrecord", "x.mindrecord07" or "x.mr"
bool is_mindrecord_name(std::string_view name);

// "model-00002-of-00006.safetensors"
struct ShardName {
  std::string prefix;
  std::uint64_t number = 0;  // From 1.
  std::uint64_t count = 0;
  std::string extension;  // With its dot.
  std::size_t number_width = 0;
  std::size_t count_width = 0;

  static std::optional<ShardName> parse(std::string_view name);
  [[nodiscard]] std::string sibling(std::uint64_t other) const;
  [[nodiscard]] std::string index() const { return prefix + extension + ".index.json"; }
};

// Whether the name ends, in any case, with one of the space-separated `suffixes`.
bool has_suffix(std::string_view name, std::string_view suffixes);
std::string with_extension(std::string_view name, std::string_view extension);

}  // namespace mm::formats
