#pragma once

#include "server/formats/readers/reading.h"
#include "server/formats/readers/xml.h"

// What one <layer> of an OpenVINO IR says.
namespace mm::formats::openvino {

struct OutputPort {
  std::string id;
  std::string precision;
  std::string names;
  std::vector<std::int64_t> dims;
};

// A range of the .bin.
struct Blob {
  std::string role;  // Before version 10: "weights", "biases" or "custom".
  std::string type;
  std::optional<std::uint64_t> offset;
  std::optional<std::uint64_t> size;

  static Blob of(std::string_view role, std::string type, const XmlAttributes& attributes);
};

struct Layer {
  std::string id;
  std::string name;
  std::string type;
  std::string precision;     // Before version 10.
  std::string output_names;  // Of a Result.
  std::string element_type;
  std::optional<std::string> shape;
  std::vector<OutputPort> outputs;
  std::vector<Blob> blobs;

  [[nodiscard]] bool is_input() const { return type == "Parameter" || type == "Input"; }
  [[nodiscard]] bool is_constant() const { return type == "Const" || type == "Constant"; }
};

Port input_of(const Layer& layer);
// `names` replace those of the port, unless empty.
Port output_of(const Layer& source, const OutputPort& port, std::string_view names);
// Checks the range against the shape. The tensor's file is left to the caller.
Tensor tensor_of(Reading& reading, const Layer& layer, const Blob& blob);

}  // namespace mm::formats::openvino
