#pragma once

#include <optional>
#include <string_view>

#include "common/byte_range.h"
#include "common/clock.h"
#include "common/extents.h"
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

// Which hash a file that is still arriving will be checked against.
enum class HashTrust : std::uint8_t { none, announced_hash, own_hash };

// How a request's Range is written, which tells what the client is up to.
enum class RangeForm : std::uint8_t {
  none,
  suffix,    // Reads the end of the file.
  bounded,   // Reads inside the file, or one part of a download.
  open,      // From here to the end: a resume.
  past_end,  // A resume too, from a script that has asked for the size first.
};
RangeForm range_form(const Headers& request, std::uint64_t size);
inline bool runs_on(RangeForm form) {
  return form != RangeForm::suffix && form != RangeForm::bounded;
}

// Whether a response's last byte waits until the whole file has passed its checks. `arrived` is how
// much of the file's start is here.
bool holds_back(HashTrust hash_trust, RangeForm form, ByteRange range, std::uint64_t size,
                std::uint64_t arrived);

// The start of `piece` that may go out before the check, given what has gone out to anybody. It
// stops short of the file's last unsent byte, so that no set of ranges adds up to the file.
ByteRange releasable(const Extents& released, ByteRange piece, std::uint64_t size);

// Whether the client is another modelmirror or its `get` command, which verify what they receive.
bool verifies_for_itself(const Headers& request);

}  // namespace mm
