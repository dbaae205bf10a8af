#include "server/formats/readers/npy.h"

#include "common/text.h"
#include "server/formats/element_type.h"
#include "server/formats/readers/formats.h"

namespace mm::formats {
namespace {

bool is_npy(std::string_view head) { return head.starts_with("\x93NUMPY"); }

// What follows a key of the header, which is a Python literal.
std::string_view after_key(std::string_view header, std::string_view key) {
  const std::size_t at =
      std::min(header.rfind(fmt::format("'{}'", key)), header.rfind(fmt::format("\"{}\"", key)));
  if (at == std::string_view::npos) give_up("the header of an array has no {}", key);
  return trim(cut(header.substr(at), ':').second);
}

std::vector<std::uint64_t> parse_shape(std::string_view text) {
  if (!text.starts_with('(')) give_up("the shape of an array is not a tuple");
  std::vector<std::uint64_t> shape;
  for (const std::string_view part : split(cut(text.substr(1), ')').first, ',')) {
    const std::optional<std::uint64_t> size = parse_number(trim(part, "L"));  // Python 2's long.
    if (!size || shape.size() == max_rank) give_up("the shape of an array cannot be read");
    shape.push_back(*size);
  }
  return shape;
}

void read_npy(Reading& reading) {
  Tensor array =
      read_npy_header(reading, reading.file.up_to(0, npy_head_size), reading.file.size());
  array.name = "array";
  reading.report.facts.update({{"descr", array.type}, {"shape", array.shape}});
  reading.add(std::move(array));
}

}  // namespace

std::optional<std::uint64_t> item_bits(std::string_view type) {
  type = trim(cut(type, '[').first, "<>|=");
  if (type.empty() || std::string_view("biufcmMSaUV").find(type[0]) == std::string_view::npos) {
    return std::nullopt;
  }
  const std::optional<std::uint64_t> size = parse_number(type.substr(1));
  if (!size || *size > UINT32_MAX) return std::nullopt;
  return *size * (type[0] == 'U' ? 32 : 8);
}

Tensor read_npy_header(Reading& reading, std::string_view head, std::uint64_t size) {
  if (!is_npy(head)) broken("it does not start as a NumPy array does");
  if (head.size() < 12) broken("cut off: the header of an array ends early");
  const int version = static_cast<unsigned char>(head[6]);
  if (version < 1 || version > 3) give_up("npy version {} is not known", version);
  const std::uint64_t begin = version == 1 ? 10 : 12;
  const std::uint64_t end = begin + (version == 1 ? little_endian<std::uint16_t>(head.substr(8))
                                                  : little_endian<std::uint32_t>(head.substr(8)));
  if (end > size) broken("cut off: the header of an array ends early");
  if (end > head.size()) give_up("the header of an array is too long to read");

  const std::string_view header = head.substr(begin, end - begin);
  const std::string_view descr = after_key(header, "descr");
  const bool is_plain = descr.starts_with('\'') || descr.starts_with('"');
  Tensor array{.type = is_plain ? excerpt(cut(descr.substr(1), descr[0]).first) : "record",
               .shape = parse_shape(after_key(header, "shape")),
               .offset = end,
               .size = size - end};
  const std::optional<std::uint64_t> bits = item_bits(array.type);
  if (!bits) {
    reading.doubt(fmt::format("the size of an array of type {} is not known", array.type));
  } else if (byte_count(array.shape, *bits).value_or(open_end) > array.size) {
    broken("cut off: an array has {} bytes, too few for its shape", array.size);
  }
  return array;
}

const Format npy_format{"npy", ".npy", ".npy", is_npy, read_npy};

}  // namespace mm::formats
