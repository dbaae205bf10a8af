#pragma once

#include <cstdint>

// What to do about a request that is not a fresh hit for everyone.
namespace mm {

// What a look-up has found that the caller may have.
enum class Copy : std::uint8_t {
  none,
  for_strangers,  // Upstream would give this caller's credentials another answer.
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
