#include "server/formats/readers/onnx_values.h"

#include <array>

#include "common/text.h"
#include "server/formats/element_type.h"
#include "server/formats/readers/protobuf.h"

namespace mm::formats::onnx {
namespace {

using namespace protobuf;

constexpr int max_type_depth = 16;

std::string type_name(std::uint64_t number) {
  static const std::vector<std::string_view> names = split(
      "UNDEFINED FLOAT UINT8 INT8 UINT16 INT16 INT32 INT64 STRING BOOL FLOAT16 DOUBLE UINT32 "
      "UINT64 COMPLEX64 COMPLEX128 BFLOAT16 FLOAT8E4M3FN FLOAT8E4M3FNUZ FLOAT8E5M2 FLOAT8E5M2FNUZ "
      "UINT4 INT4 FLOAT4E2M1 FLOAT8E8M0 UINT2 INT2",
      ' ');
  return number < names.size() ? std::string(names[number]) : fmt::format("unknown({})", number);
}

std::vector<Dimension> read_shape(Window& file, ByteRange message) {
  std::vector<Dimension> shape;
  for_each_field(file, message, [&](const Field& dimension) {
    if (dimension.tag != bytes(1)) return;
    if (shape.size() == max_rank) give_up("a shape has over {} dimensions", max_rank);
    shape.emplace_back();
    for_each_field(file, dimension.range, [&](const Field& field) {
      if (field.tag == varint(1)) shape.back() = field.integer();
      if (field.tag == bytes(2)) shape.back() = file.text(field.range);
    });
  });
  return shape;
}

// Gives the name of a TypeProto, and sets `port.shape` from the tensor type within it.
std::string read_type(Window& file, ByteRange message, Port& port, int depth) {
  if (depth > max_type_depth) give_up("a type is nested over {} deep", max_type_depth);
  std::string name = "UNDEFINED";
  for_each_field(file, message, [&](const Field& field) {
    const auto element = [&] { return type_name(find_field(file, field.range, varint(1)).value); };
    const auto inner = [&](std::uint64_t number) {
      return read_type(file, find_field(file, field.range, bytes(number)).range, port, depth + 1);
    };
    if (field.tag == bytes(1) || field.tag == bytes(8)) {
      name = field.tag == bytes(1) ? element() : fmt::format("sparse<{}>", element());
      const Field shape = find_field(file, field.range, bytes(2));
      if (shape.tag != 0) port.shape = read_shape(file, shape.range);
    }
    if (field.tag == bytes(4)) name = fmt::format("sequence<{}>", inner(1));
    if (field.tag == bytes(9)) name = fmt::format("optional<{}>", inner(1));
    if (field.tag == bytes(5)) name = fmt::format("map<{},{}>", element(), inner(2));
    if (field.tag == bytes(7)) name = "opaque";
  });
  return name;
}

struct ExternalData {
  bool used = false;
  std::string location;
  std::string offset = "0";
  std::optional<std::string> length;

  void read_entry(Window& file, ByteRange message) {
    const std::string key = find_text(file, message, 1);
    if (key == "location") location = find_text(file, message, 2);
    if (key == "offset") offset = find_text(file, message, 2);
    if (key == "length") length = find_text(file, message, 2);
  }
};

void place_outside(Reading& reading, const ExternalData& external, std::uint64_t needed,
                   Tensor& tensor) {
  tensor.encoding = Encoding::absent;
  const std::optional<std::string> file = reading.name_companion(external.location);
  const std::optional<std::uint64_t> offset = parse_number(external.offset);
  const std::optional<std::uint64_t> length =
      external.length ? parse_number(*external.length) : needed;
  if (!offset || !length) {
    reading.doubt(fmt::format("the offset or length of tensor {} is no number", tensor.name));
  } else if (file) {
    tensor.file = *file;
    tensor.offset = *offset;
    // Runtimes take a length of 0 for one that was left out.
    tensor.size = *length == 0 ? needed : *length;
    tensor.encoding = Encoding::raw;
  }
}

bool holds_values(std::uint64_t tag) {
  const std::uint64_t number = tag >> 3;
  return (number >= 4 && number <= 7) || number == 10 || number == 11;
}

// The bytes that its shape needs, or 0 if that cannot be told.
std::uint64_t needed_by(Reading& reading, const Tensor& tensor) {
  const ElementType* type = element_type(tensor.type);
  const auto needed = type ? byte_count(tensor.shape, type->bits) : std::nullopt;
  if (!needed && tensor.type != "STRING") {
    reading.doubt(type ? fmt::format("the shape of tensor {} is impossible", tensor.name)
                       : fmt::format("the size of tensors of type {} is not known", tensor.type));
  }
  return needed.value_or(0);
}

}  // namespace

Port read_value_info(Window& file, ByteRange message) {
  Port port{.name = find_text(file, message, 1)};
  port.type = read_type(file, find_field(file, message, bytes(2)).range, port, 0);
  return port;
}

Tensor read_tensor(Reading& reading, ByteRange message) {
  Window& file = reading.file;
  Tensor tensor{.type = type_name(0), .encoding = Encoding::absent};
  ExternalData external;
  ByteRange raw;
  const auto add_dimension = [&](std::uint64_t size) {
    if (tensor.shape.size() == max_rank) give_up("a tensor has over {} dimensions", max_rank);
    tensor.shape.push_back(size);
  };
  for_each_field(file, message, [&](const Field& field) {
    switch (field.tag) {
      case varint(1):
      case bytes(1): for_each_varint(file, field, add_dimension); break;
      case varint(2): tensor.type = type_name(field.value); break;
      case bytes(8): tensor.name = file.text(field.range); break;
      case bytes(9): raw = field.range; break;
      case bytes(13): external.read_entry(file, field.range); break;
      case varint(14): external.used = field.value == 1; break;
      default:
        if (holds_values(field.tag)) tensor.encoding = Encoding::onnx_fields;
    }
  });

  const std::uint64_t needed = needed_by(reading, tensor);
  if (external.used) {
    place_outside(reading, external, needed, tensor);
  } else if (!raw.empty() || element_count(tensor.shape) == 0) {
    tensor.encoding = Encoding::raw;
    tensor.offset = raw.begin;
    tensor.size = raw.size();
  } else if (tensor.encoding == Encoding::onnx_fields) {
    tensor.offset = message.begin;
    tensor.size = message.size();
    if (needed == 0) tensor.encoding = Encoding::opaque;
  } else {
    reading.doubt(fmt::format("tensor {} has no values", tensor.name));
  }
  if (tensor.encoding == Encoding::raw && tensor.size < needed) {
    reading.note(Fault::broken, fmt::format("tensor {} has {} bytes, but its shape needs {}",
                                            tensor.name, tensor.size, needed));
  }
  return tensor;
}

void decode_fields(Window& file, const Tensor& tensor,
                   const std::function<void(std::string_view)>& put) {
  // Narrow floats are stored as their bits, and types below a byte as packed bytes.
  const std::size_t width = std::clamp(element_type(tensor.type)->bits / 8, 1U, 8U);
  std::string pending;
  const auto append = [&](std::string_view more) {
    pending += more;
    if (pending.size() >= Window::block_size) put(std::exchange(pending, {}));
  };
  for_each_field(file, {tensor.offset, tensor.offset + tensor.size}, [&](const Field& field) {
    const std::uint64_t number = field.tag >> 3;
    if (number == 4 || number == 10) {
      for (ByteRange left = field.range; !left.empty(); left.begin += Window::block_size) {
        append(file.view(left.begin, left.first(Window::block_size).size()));
      }
    } else if (number == 5 || number == 7 || number == 11) {
      for_each_varint(file, field, [&](std::uint64_t value) {
        append({std::bit_cast<std::array<char, 8>>(value).data(), width});
      });
    }
  });
  put(pending);
}

}  // namespace mm::formats::onnx
