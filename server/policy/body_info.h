#pragma once

#include "common/byte_range.h"
#include "common/units.h"
#include "server/policy/upstream_errors.h"
#include "server/protocols/checksum.h"

namespace mm {

// What tells one version of a file from another.
struct Validators {
  std::string source;  // Validators from different sources cannot be compared.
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

// What a response says its body holds. Bytes are placed by this, never by the requested range.
struct BodyInfo {
  Validators validators;
  ByteRange range;
  bool whole = true;
  bool framed = true;  // Whether a body that breaks off can be told from one that ends.
  bool accepts_ranges = false;
};

Result<BodyInfo> body_info_of(const UpstreamResponse& answer, std::string_view source);
// The validators of a redirect's target, if the redirect gives both its SHA-256 and its size.
std::optional<Validators> announced_by(const UpstreamResponse& redirect, std::string_view source);

// A range request starts this many bytes early, and the extra bytes are only compared with the
// neighbouring range. The comparison exposes a shifted range, or other bytes under the same
// validator.
constexpr std::uint64_t overlap = 4 * kib;

// The request fields that ask for `range` of the version that `held` describes.
Headers range_fields(const Validators& held, bool hash_known, std::string_view source,
                     ByteRange range);
// Whether a failure says no more than that the source cannot give a range.
bool rejects_range(const Error& error);
Error partial_only(std::string_view source);

// What to do with a response when part of the file has already arrived.
enum class ResumeAction : std::uint8_t {
  add,            // The same version: take its bytes where they belong.
  reread,         // Perhaps the same: read it to its end, comparing with what is held.
  ask_for_whole,  // The source's ranges cannot be relied on.
  start_over,     // Another version.
};

// `hash_known` means that the file will be checked against a hash that is not from upstream.
ResumeAction join(const Validators& held, bool hash_known, ByteRange asked,
                  const BodyInfo& body_info);

// Whether pieces from several responses could ever be shown to belong together.
bool can_join(const Validators& validators, bool hash_known);

}  // namespace mm
