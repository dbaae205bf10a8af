#include "server/formats/numpy_form.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "server/formats/element_type.h"

namespace mm::formats {
namespace {

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

// The value of a byte's sign, exponent and mantissa, before any special codes.
float small_float(unsigned code, int mantissa_bits, int bias) {
  const int exponent = static_cast<int>((code & 0x7F) >> mantissa_bits);
  const unsigned one = 1U << mantissa_bits;
  const unsigned mantissa = (code & (one - 1)) | (exponent == 0 ? 0 : one);
  const float size =
      std::ldexp(static_cast<float>(mantissa), std::max(exponent, 1) - bias - mantissa_bits);
  return code >= 0x80 ? -size : size;
}

float e4m3fn(unsigned code) {
  return (code & 0x7F) == 0x7F ? not_a_number : small_float(code, 3, 7);
}
float e4m3fnuz(unsigned code) { return code == 0x80 ? not_a_number : small_float(code, 3, 8); }
float e5m2fnuz(unsigned code) { return code == 0x80 ? not_a_number : small_float(code, 2, 16); }

float e5m2(unsigned code) {
  if ((code & 0x7C) != 0x7C) return small_float(code, 2, 15);
  const float infinity = std::numeric_limits<float>::infinity();
  return (code & 3) != 0 ? not_a_number : code >= 0x80 ? -infinity : infinity;
}

float e8m0(unsigned code) {
  return code == 0xFF ? not_a_number : std::ldexp(1.0F, static_cast<int>(code) - 127);
}

template <float (*value_of)(unsigned)>
void widen_float8(std::string_view raw, std::string& wide) {
  for (const unsigned char code : raw) {
    wide.append(std::bit_cast<std::array<char, 4>>(value_of(code)).data(), 4);
  }
}

// It is the upper half of a float32.
void widen_bfloat16(std::string_view raw, std::string& wide) {
  wide.resize(raw.size() / 2 * 4);
  for (std::size_t at = 0; at + 1 < raw.size(); at += 2) {
    wide[2 * at + 2] = raw[at];
    wide[2 * at + 3] = raw[at + 1];
  }
}

// The first element is in the lowest bits.
template <int bits, bool is_signed>
void widen_integers(std::string_view raw, std::string& wide) {
  for (const unsigned char byte : raw) {
    for (int shift = 0; shift < 8; shift += bits) {
      const int value = byte >> shift & ((1 << bits) - 1);
      const bool is_negative = is_signed && value >= 1 << (bits - 1);
      wide += static_cast<char>(is_negative ? value - (1 << bits) : value);
    }
  }
}

// Here the first is in the highest.
void widen_bits(std::string_view raw, std::string& wide) {
  for (const unsigned char byte : raw) {
    for (int shift = 7; shift >= 0; --shift) wide += static_cast<char>(byte >> shift & 1);
  }
}

struct Widening {
  std::string_view from;
  std::string_view to;
  void (*widen)(std::string_view raw, std::string& wide);
};

constexpr auto widenings = std::to_array<Widening>({
    {"bfloat16", "float32", widen_bfloat16},
    {"float8e4m3fn", "float32", widen_float8<e4m3fn>},
    {"float8e4m3fnuz", "float32", widen_float8<e4m3fnuz>},
    {"float8e5m2", "float32", widen_float8<e5m2>},
    {"float8e5m2fnuz", "float32", widen_float8<e5m2fnuz>},
    {"float8e8m0", "float32", widen_float8<e8m0>},
    {"int4", "int8", widen_integers<4, true>},
    {"uint4", "uint8", widen_integers<4, false>},
    {"int2", "int8", widen_integers<2, true>},
    {"uint2", "uint8", widen_integers<2, false>},
    {"u1", "uint8", widen_bits},
});

}  // namespace

std::optional<NumpyForm> NumpyForm::of(const Tensor& tensor) {
  if (tensor.encoding == Encoding::absent || tensor.encoding == Encoding::opaque)
    return std::nullopt;
  NumpyForm form;
  const ElementType* stored = element_type(tensor.type);
  const ElementType* type = stored;
  const auto* const widening =
      std::ranges::find(widenings, stored ? stored->name : "", &Widening::from);
  if (widening != widenings.end()) {
    type = element_type(widening->to);
    form.becomes_ = widening->to;
    form.widen_ = widening->widen;
  }
  const auto size = type ? byte_count(tensor.shape, type->bits) : std::nullopt;
  if (size && !type->numpy.empty()) {
    form.descr_ = type->numpy;
    form.shape_ = tensor.shape;
    form.size_ = *size;
    return form;
  }
  const bool is_raw = tensor.encoding == Encoding::raw;
  if (!is_raw && !size) return std::nullopt;
  form.descr_ = "|u1";
  form.size_ = is_raw ? tensor.size : *size;
  form.shape_ = {form.size_};
  form.becomes_ = "plain bytes";
  form.widen_ = nullptr;
  return form;
}

std::string_view NumpyForm::convert(std::string_view raw) {
  if (!widen_) return raw;
  wide_.clear();
  widen_(raw, wide_);
  return wide_;
}

}  // namespace mm::formats
