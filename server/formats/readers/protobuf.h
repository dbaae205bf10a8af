#pragma once

#include "server/formats/readers/window.h"

// The wire format, walked without reading payloads. libprotobuf holds a message in memory and
// stops at 2 GiB.
namespace mm::formats::protobuf {

// The tag of a field by its number. One with the wrong wire type thus counts as unknown.
constexpr std::uint64_t varint(std::uint64_t number) { return number << 3; }
constexpr std::uint64_t fixed64(std::uint64_t number) { return number << 3 | 1; }
constexpr std::uint64_t bytes(std::uint64_t number) { return number << 3 | 2; }
constexpr std::uint64_t fixed32(std::uint64_t number) { return number << 3 | 5; }

struct Field {
  std::uint64_t tag = 0;
  std::uint64_t value = 0;  // Of a varint.
  ByteRange range;          // Of the payload, whatever its wire type.

  [[nodiscard]] std::int64_t integer() const { return static_cast<std::int64_t>(value); }
};

std::uint64_t read_varint(Cursor& cursor);
Field read_field(Cursor& cursor);

template <class Visit>
void for_each_field(Window& file, ByteRange message, Visit visit) {
  for (Cursor cursor(file, message); cursor.left() > 0;) visit(read_field(cursor));
}

// The values of a repeated varint field, packed or not.
template <class Visit>
void for_each_varint(Window& file, const Field& field, Visit visit) {
  for (Cursor cursor(file, field.range); cursor.left() > 0;) visit(read_varint(cursor));
}

// The last field with that tag, which is the one that counts; an empty one if there is none.
Field find_field(Window& file, ByteRange message, std::uint64_t tag);
std::string find_text(Window& file, ByteRange message, std::uint64_t number);

}  // namespace mm::formats::protobuf
