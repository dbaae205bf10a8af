#pragma once

#include <functional>
#include <optional>
#include "common/result.h"
#include "common/task.h"
#include "server/mirror/cache/target.h"
#include "server/mirror/serve/request_context.h"
#include "server/protocols/protocol.h"
#include "server/routes/pass_through.h"
#include "server/routes/services.h"

namespace mm::driver {

// A small mirrored file that we read ourselves.
struct StoredDocument : Document {
  Outcome outcome = Outcome::hit;
  std::optional<Sha256> sha256;
  std::uint64_t size = 0;
};

// Says whether the body is wanted, given its SHA-256 in hex if that is known before it comes.
using BodyFilter = std::function<bool(std::string_view digest)>;

const BodyFilter& any_body();
const BodyFilter& no_body();

// Reads the target with the rights of the client of `request`, and no more. A body that is not
// wanted may have any size, and is left empty.
Task<Result<StoredDocument>> read_document(const Services& services, const Request& request,
                                           const Target& target, const BodyFilter& wants_body);

// Reads exactly this range of the target, and keeps `client` from timing out meanwhile.
Task<Result<StoredDocument>> read_part(const Services& services, Request request,
                                       const Target& target, ByteRange range, Responder& client);

Task<> send_document(Responder& client, Document& document);

// Passes the client's request to upstream, and returns the response instead of sending it.
Task<Result<StoredDocument>> call_for_document(const Services& services, RequestContext& context,
                                               const Url& url, const Forwarding& forwarding);

}  // namespace mm::driver
