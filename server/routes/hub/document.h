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
  Headers fields;
  std::string body;
  Outcome outcome = Outcome::hit;
};

// Gets it as the client of `request` would, so with that client's rights and no more.
Task<Result<Document>> read_document(const Services& services, const Request& request,
                                     const Target& target);

}  // namespace mm::hub
