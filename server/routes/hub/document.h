#pragma once

#include <string>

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
};

// Gets it as the client of `request` would, so with that client's rights and no more.
Task<Result<Document>> read_document(const Services& services, const Request& request,
                                     const Target& target);

// Passes the visit's request on, and keeps the answer for us to read.
Task<Result<Document>> call_for_document(const Services& services, Visit& visit, const Url& url);

}  // namespace mm::hub
