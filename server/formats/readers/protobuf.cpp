#include "server/formats/readers/protobuf.h"

#include "server/formats/readers/reading.h"

namespace mm::formats::protobuf {

std::uint64_t read_varint(Cursor& cursor) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 70; shift += 7) {
    const std::uint64_t byte = cursor.number<std::uint8_t>();
    value |= (byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  broken("damaged: the number before offset {} has no end", cursor.position());
}

Field read_field(Cursor& cursor) {
  const std::uint64_t start = cursor.position();
  Field field{.tag = read_varint(cursor)};
  const std::uint64_t number = field.tag >> 3;
  if (number != 0 && field.tag == varint(number)) {
    field.range.begin = cursor.position();
    field.value = read_varint(cursor);
    field.range.end = cursor.position();
  } else if (number != 0 && field.tag == bytes(number)) {
    field.range = cursor.take(read_varint(cursor));
  } else if (number != 0 && (field.tag == fixed32(number) || field.tag == fixed64(number))) {
    field.range = cursor.take(field.tag == fixed32(number) ? 4 : 8);
  } else {
    broken("damaged: there is no protobuf field at offset {}", start);
  }
  return field;
}

Field find_field(Window& file, ByteRange message, std::uint64_t tag) {
  Field found;
  for_each_field(file, message, [&](const Field& field) {
    if (field.tag == tag) found = field;
  });
  return found;
}

std::string find_text(Window& file, ByteRange message, std::uint64_t number) {
  const Field field = find_field(file, message, bytes(number));
  return field.range.empty() ? "" : file.text(field.range);
}

}  // namespace mm::formats::protobuf
