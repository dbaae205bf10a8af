#pragma once

#include <string>

#include <functional>
#include <optional>
#include "common/headers.h"
#include "common/result.h"
#include "common/task.h"
#include "server/mirror/target.h"
#include "server/mirror/visit.h"
#include "server/routes/services.h"

namespace mm::hub {

// A small mirrored file that we read ourselves.
struct Document {
  int status = 0;
  Headers fields;
  std::string body;
  Outcome outcome = Outcome::hit;
  std::optional<Sha256> sha256;
  std::uint64_t size = 0;
};

// Says whether the body is wanted, given its SHA-256 in hex if that is known before it comes.
using BodyFilter = std::function<bool(std::string_view digest)>;

// Gets it as the client of `request` would, so with that client's rights and no more.
Task<Result<Document>> read_document(const Services& services, const Request& request,
                                     const Target& target);
// The same, where a body that is not wanted may have any size, and is left empty.
Task<Result<Document>> read_document(const Services& services, const Request& request,
                                     const Target& target, const BodyFilter& wants_body);

// Passes the visit's request on, and keeps the answer for us to read.
Task<Result<Document>> call_for_document(const Services& services, Visit& visit, const Url& url);

}  // namespace mm::hub
