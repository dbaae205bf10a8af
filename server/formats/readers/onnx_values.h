#pragma once

#include "server/formats/readers/reading.h"

// The leaves of an ONNX graph: ValueInfoProto and TensorProto.
namespace mm::formats::onnx {

Port read_value_info(Window& file, ByteRange message);
Tensor read_tensor(Reading& reading, ByteRange message);

// Gives the values of a tensor with Encoding::onnx_fields as raw_data would hold them.
void decode_fields(Window& file, const Tensor& tensor,
                   const std::function<void(std::string_view)>& put);

}  // namespace mm::formats::onnx
