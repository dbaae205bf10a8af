#include "server/formats/readers/openvino_layer.h"

#include "common/text.h"
#include "server/formats/element_type.h"

namespace mm::formats::openvino {
namespace {

// Ports spell types their own way: FP32 for f32.
std::string type_for(std::string_view precision) {
  const std::string type = lower(precision);
  if (type == "bool") return "boolean";
  if (type == "bin") return "u1";
  return type.starts_with("fp") ? "f" + type.substr(2) : type;
}

std::vector<std::string> split_names(std::string_view list) {
  std::vector<std::string> names(1);
  for (std::size_t at = 0; at < list.size(); ++at) {
    if (list.substr(at).starts_with("\\,")) {
      names.back() += list[++at];
    } else if (list[at] == ',') {
      names.emplace_back();
    } else {
      names.back() += list[at];
    }
  }
  std::erase(names, "");
  return names;
}

std::optional<std::vector<Dimension>> parse_shape(std::string_view text) {
  text = trim(text, " []");
  if (text == "...") return std::nullopt;
  std::vector<Dimension> shape;
  for (const std::string_view part : split(text, ',')) {
    if (shape.size() == max_rank) give_up("a shape has over {} dimensions", max_rank);
    if (const std::optional<std::uint64_t> size = parse_number(part)) {
      shape.emplace_back(static_cast<std::int64_t>(*size));
    } else {
      shape.push_back(part == "?" || part == "-1" ? Dimension(-1) : Dimension(std::string(part)));
    }
  }
  return shape;
}

// The earliest files of version 10 give it only on the port.
std::optional<std::vector<Dimension>> shape_of(const Layer& layer) {
  if (layer.shape) return parse_shape(*layer.shape);
  if (layer.outputs.empty()) return std::nullopt;
  return std::vector<Dimension>(layer.outputs[0].dims.begin(), layer.outputs[0].dims.end());
}

std::string type_of(const Layer& layer) {
  if (!layer.element_type.empty()) return type_for(layer.element_type);
  const bool on_port = !layer.outputs.empty() && !layer.outputs[0].precision.empty();
  return type_for(on_port ? layer.outputs[0].precision : layer.precision);
}

std::optional<std::vector<std::uint64_t>> static_shape_of(const Layer& layer) {
  const std::optional<std::vector<Dimension>> shape = shape_of(layer);
  if (!shape) return std::nullopt;
  std::vector<std::uint64_t> sizes;
  for (const Dimension& dimension : *shape) {
    const auto* size = std::get_if<std::int64_t>(&dimension);
    if (!size || *size < 0) return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
}

}  // namespace

Blob Blob::of(std::string_view role, std::string type, const XmlAttributes& attributes) {
  return {std::string(role), std::move(type), parse_number(trim(attributes["offset"])),
          parse_number(trim(attributes["size"]))};
}

Port input_of(const Layer& layer) {
  return {.name = layer.name,
          .type = type_of(layer),
          .shape = shape_of(layer),
          .aliases = split_names(layer.outputs.empty() ? "" : layer.outputs[0].names)};
}

Port output_of(const Layer& source, const OutputPort& port, std::string_view names) {
  Port output{.name = source.name,
              .type = type_for(port.precision.empty() ? source.precision : port.precision),
              .shape = std::vector<Dimension>(port.dims.begin(), port.dims.end()),
              .aliases = split_names(names.empty() ? port.names : names),
              .layer = source.name};
  if (!output.aliases.empty()) {
    output.name = output.aliases.front();
  } else if (source.outputs.size() > 1) {
    output.name += fmt::format(".{}", &port - source.outputs.data());
  }
  return output;
}

Tensor tensor_of(Reading& reading, const Layer& layer, const Blob& blob) {
  Tensor tensor{.name = layer.is_constant() ? layer.name : layer.name + "/" + blob.role,
                .type = blob.type.empty() ? type_of(layer) : type_for(blob.type),
                .offset = blob.offset.value_or(0),
                .size = blob.size.value_or(0)};
  const ElementType* type = element_type(tensor.type);
  // The weights of an old layer have no shape of their own.
  const auto shape = layer.is_constant() ? static_shape_of(layer)
                                         : std::vector{type ? tensor.size * 8 / type->bits : 0};
  if (shape) tensor.shape = *shape;
  if (!blob.offset || !blob.size || !shape) {
    reading.doubt(fmt::format("constant {} has no usable offset, size or shape", tensor.name));
    if (!blob.offset || !blob.size) tensor.encoding = Encoding::absent;
  } else if (type) {
    const std::optional<std::uint64_t> needed = byte_count(tensor.shape, type->bits);
    if (!needed || *needed > tensor.size) {
      // Old files may state a layer's precision, and store its blob in another.
      reading.note(
          blob.role.empty() ? Fault::broken : Fault::doubt,
          fmt::format("constant {} has {} bytes, too few for its shape", tensor.name, tensor.size));
    }
  } else if (tensor.type != "string") {
    reading.doubt(fmt::format("the size of constants of type {} is not known", tensor.type));
  }
  return tensor;
}

}  // namespace mm::formats::openvino
