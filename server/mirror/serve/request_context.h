#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/named_enum.h"
#include "common/sha256.h"
#include "server/http/request.h"
#include "server/http/responder.h"

namespace mm {

class GuardedResponse;
class Protocol;

// `relayed` is a miss that could not be stored. `restored` is a miss that the bucket has served.
BOOST_DEFINE_FIXED_ENUM_CLASS(Outcome, std::uint8_t, hit, stale, revalidated, miss, collapsed,
                              relayed, restored, passed, tunnelled, intercepted, local, refused,
                              failed)

std::string_view name_of(Outcome outcome);

// One request, and what has become of it.
struct RequestContext {
  const Request& request;
  Responder& client;
  std::string job;
  std::string url;  // Without secrets.
  Instant began = now();
  Outcome outcome = Outcome::local;
  std::optional<Sha256> sha256;  // Of the file that was served.
  std::optional<std::uint64_t> file_size;
  std::optional<Time> checked_at;  // When upstream last confirmed the stored copy that was served.
  GuardedResponse* guarded = nullptr;        // Set while the Mirror serves a name that can change.
  std::optional<Instant> next_sign_of_life;  // See keep_alive.h.

  // The revision that the client asked for, and the commit that it resolved to.
  struct Revision {
    std::string name;
    std::string commit;
  };
  std::optional<Revision> snapshot;

  bool is_binary = false;  // A passed-through response looked like a download.
  bool is_listed = true;   // False if no lock is to be made from this request's row in the traffic.

  // Mapping::headers, unless empty. They are never stored, since other jobs share the version.
  const Headers* locked_fields = nullptr;

  // Set by a protocol's route.
  const Protocol* protocol = nullptr;  // Errors are sent in its form.
  std::string more_fields;             // Sent with the file, as Headers::wire() gives them.
  bool needs_length = true;            // If false, a file of unknown size is sent as it arrives.
};

}  // namespace mm
