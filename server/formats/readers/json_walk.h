#pragma once

#include "server/formats/readers/reading.h"

namespace mm::formats {

// Says which parts of a large JSON object come one by one.
struct JsonWalk {
  // The members of the root, but for those named here, come whole with an empty `parent`. The
  // members or items of those named here come one by one, with that name as `parent`.
  std::vector<std::string_view> streamed;
  std::function<void(std::string_view parent, const std::string& key, Json& value)> visit;
};

enum class JsonEnd : std::uint8_t { whole, cut_off, malformed };

// Holds one member at a time, and gives up on one that is too large or too deep.
JsonEnd walk_json(Window& file, ByteRange range, const JsonWalk& walk);

// A MessagePack map; nothing for anything else.
std::optional<Json> parse_message_pack(std::string_view bytes, Budget& budget);

// Nothing, null or empty, unless `object` has such a member of that type.
std::optional<std::uint64_t> number_at(const Json& object, const char* key);
std::string text_at(const Json& object, const char* key);
const Json& member_at(const Json& object, const char* key);
std::optional<std::vector<std::uint64_t>> numbers_at(const Json& object, const char* key);

}  // namespace mm::formats
