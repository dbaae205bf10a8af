#pragma once

#include <cstdint>

// What to do about a request that is not a fresh public hit.
namespace mm {

// Which copy a lookup has found for the client.
enum class Copy : std::uint8_t {
  none,
  anonymous_only,  // An anonymous copy; upstream may send another for this client's credentials.
  in_bucket,
  local,
};

enum class Freshness : std::uint8_t { fresh, stale };
enum class Wanted : std::uint8_t { head, body };
enum class Network : std::uint8_t { online, offline };

enum class MissAction : std::uint8_t {
  use_credentials,
  send,
  restore,  // From the bucket.
  revalidate,
  ask_for_head,
  fetch,
};

MissAction next_action(Copy copy, Freshness freshness, Wanted wanted, Network network);

}  // namespace mm
