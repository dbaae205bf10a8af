#pragma once

#include "common/byte_range.h"
#include "common/units.h"
#include "server/policy/upstream_errors.h"
#include "server/protocols/checksum.h"

namespace mm {

// What tells one version of a file from another.
struct Validators {
  std::string source;  // Validators mean nothing from one source to another.
  std::optional<std::uint64_t> size;
  std::string etag;
  std::string last_modified;
  std::string encoding;
  std::optional<Checksum> checksum;
  bool strong = false;  // Whether the validators would change with any byte.

  [[nodiscard]] std::optional<Sha256> announced_sha256() const {
    return checksum ? checksum->sha256() : std::nullopt;
  }
  bool operator==(const Validators&) const = default;
};

bool is_strong_etag(std::string_view etag);

// What an answer says it holds. Bytes are placed by this, never by what was asked for.
struct BodyInfo {
  Validators validators;
  ByteRange range;
  bool whole = true;
  bool framed = true;  // Whether a body that breaks off can be told from one that ends.
  bool accepts_ranges = false;
};

Result<BodyInfo> body_info_of(const UpstreamResponse& answer, std::string_view source);
// The file that a redirect leads to, if it tells both its SHA-256 and its size.
std::optional<Validators> announced_by(const UpstreamResponse& redirect, std::string_view source);

// A range is asked for this much early, and these first bytes are only compared with their
// neighbours'. So every seam has been seen by both sides, and a shifted range, or other bytes
// under the same validator, shows.
constexpr std::uint64_t overlap = 4 * kib;

// The fields that ask for that range of the version that is held.
Headers range_fields(const Validators& held, bool hash_known, std::string_view source,
                     ByteRange range);
// Whether a failure says no more than that the source cannot give a range.
bool rejects_range(const Error& error);
Error partial_only(std::string_view source);

// What to do with an offer when part of the file is already held.
enum class ResumeAction : std::uint8_t {
  add,            // The same version: take its bytes where they belong.
  reread,         // Perhaps the same: read it to its end, comparing with what is held.
  ask_for_whole,  // Its ranges cannot be relied on.
  start_over,     // Another version.
};

// `hash_known` means that the result will be held to a hash that does not come from upstream.
ResumeAction join(const Validators& held, bool hash_known, ByteRange asked,
                  const BodyInfo& body_info);

// Whether pieces from several answers could ever be told to belong together.
bool can_join(const Validators& validators, bool hash_known);

}  // namespace mm
