#include "server/formats/element_type.h"

#include <algorithm>
#include <array>

#include "common/text.h"

namespace mm::formats {
namespace {

constexpr auto element_types = std::to_array<ElementType>({
    {"float64", 64, "<f8", "double f64 fp64"},
    {"float32", 32, "<f4", "float f32 fp32"},
    {"float16", 16, "<f2", "f16 fp16"},
    {"bfloat16", 16, "", "bf16"},
    {"int64", 64, "<i8", "i64"},
    {"int32", 32, "<i4", "i32"},
    {"int16", 16, "<i2", "i16"},
    {"int8", 8, "|i1", "i8"},
    {"uint64", 64, "<u8", "u64"},
    {"uint32", 32, "<u4", "u32"},
    {"uint16", 16, "<u2", "u16"},
    {"uint8", 8, "|u1", "u8"},
    {"bool", 8, "|b1", "boolean"},
    {"complex64", 64, "<c8", "c64"},
    {"complex128", 128, "<c16", ""},
    {"float8e4m3fn", 8, "", "f8e4m3 f8_e4m3 float8_e4m3fn"},
    {"float8e4m3fnuz", 8, "", "f8_e4m3fnuz"},
    {"float8e5m2", 8, "", "f8e5m2 f8_e5m2 float8_e5m2"},
    {"float8e5m2fnuz", 8, "", "f8_e5m2fnuz"},
    {"float8e8m0", 8, "", "f8e8m0 f8_e8m0"},
    {"float6e2m3", 6, "", "f6_e2m3"},
    {"float6e3m2", 6, "", "f6_e3m2"},
    {"float4e2m1", 4, "", "f4e2m1 f4"},
    {"nf4", 4, "", ""},
    {"int4", 4, "", "i4"},
    {"uint4", 4, "", "u4"},
    {"int2", 2, "", ""},
    {"uint2", 2, "", ""},
    {"u6", 6, "", ""},
    {"u3", 3, "", ""},
    {"u2", 2, "", ""},  // OpenVINO's, which need not be packed as ONNX's uint2 is.
    {"u1", 1, "", "bin"},
});

TextMap<const ElementType*> types_by_spelling() {
  TextMap<const ElementType*> types;
  for (const ElementType& type : element_types) {
    types.emplace(type.name, &type);
    for (const std::string_view spelling : split(type.spellings, ' ')) {
      types.emplace(spelling, &type);
    }
  }
  return types;
}

}  // namespace

const ElementType* element_type(std::string_view spelling) {
  static const TextMap<const ElementType*> types = types_by_spelling();
  const auto found = types.find(lower(spelling));
  return found == types.end() ? nullptr : found->second;
}

std::optional<std::uint64_t> element_count(std::span<const std::uint64_t> shape) {
  if (std::ranges::count(shape, 0) > 0) return 0;
  std::uint64_t count = 1;
  for (const std::uint64_t size : shape) {
    if (__builtin_mul_overflow(count, size, &count)) return std::nullopt;
  }
  return count;
}

std::optional<std::uint64_t> byte_count(std::span<const std::uint64_t> shape, std::uint64_t bits) {
  const std::optional<std::uint64_t> count = element_count(shape);
  std::uint64_t total = 0;
  if (!count || __builtin_mul_overflow(*count, bits, &total)) return std::nullopt;
  return total / 8 + (total % 8 == 0 ? 0 : 1);
}

}  // namespace mm::formats
