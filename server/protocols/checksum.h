#pragma once

#include <optional>
#include <string>

#include "common/crypto.h"
#include "server/protocols/upstream_response.h"

namespace mm {

struct Checksum {
  Algorithm algorithm = Algorithm::sha256;
  std::string digest;
  bool is_git_id = false;  // Of "blob SIZE\0" and then the bytes.

  [[nodiscard]] std::optional<Sha256> sha256() const {
    return algorithm == Algorithm::sha256 ? Sha256::from_bytes(digest) : std::nullopt;
  }

  bool operator==(const Checksum&) const = default;
};

// The strongest hash that upstream announces for the whole file, as it is being sent.
std::optional<Checksum> announced_checksum(const UpstreamResponse& answer);

}  // namespace mm
