#pragma once

#include "server/formats/readers/reading.h"

namespace mm::formats {

// Enough for the header of any array but one of records with very many fields.
constexpr std::size_t npy_head_size = 16384;

// Checks an array of `size` bytes by its start. The tensor has no name, and its offset counts from
// that start.
Tensor read_npy_header(Reading& reading, std::string_view head, std::uint64_t size);

// Of a type such as "<f4", "<U12" or "<M8[ns]".
std::optional<std::uint64_t> item_bits(std::string_view type);

}  // namespace mm::formats
