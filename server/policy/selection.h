#pragma once

#include <optional>
#include <string_view>

#include "common/byte_range.h"
#include "common/clock.h"
#include "common/headers.h"

namespace mm {

struct Representation {
  std::string_view etag;
  Time last_modified;
  std::optional<std::uint64_t> size;
};

// 200, 206, 304, 412 or 416, and the bytes that go with the first two.
struct Selection {
  int status = 200;
  ByteRange range;

  bool operator==(const Selection&) const = default;
};

// Applies a request's conditions and Range, in the order of RFC 9110 13.2.2.
Selection select(const Headers& request, const Representation& file);

// What a file that is still arriving will be held to.
enum class Assurance : std::uint8_t { none, announced_hash, own_hash };

// Whether a response's last byte waits until the whole file has passed its checks.
bool holds_back(Assurance assurance, ByteRange range, std::uint64_t size, std::uint64_t arrived);

}  // namespace mm
