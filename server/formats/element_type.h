#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace mm::formats {

// One type under all the names that ONNX, OpenVINO, safetensors and TFLite have for it.
struct ElementType {
  std::string_view name;
  unsigned bits = 0;
  std::string_view numpy;  // Empty if NumPy has no such type.
  std::string_view spellings;
};

// Null for a string, and for a type that is unknown here.
const ElementType* element_type(std::string_view spelling);

// Both give nothing if the result is beyond 64 bits. Bytes are rounded up.
std::optional<std::uint64_t> element_count(std::span<const std::uint64_t> shape);
std::optional<std::uint64_t> byte_count(std::span<const std::uint64_t> shape, std::uint64_t bits);

}  // namespace mm::formats
