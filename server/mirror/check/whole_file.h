#pragma once

#include "server/mirror/serve/miss_handler.h"

namespace mm {

struct WholeFile {
  std::shared_ptr<const OpenEntry> stored;
  Outcome outcome = Outcome::hit;
};

// Gets the file that the client would get, with the client's rights, but sends none of it. Returns
// once it is stored. With `is_reply`, the client is kept waiting for that file.
Task<Result<WholeFile>> store_whole_file(const MissHandler::Dependencies& parts,
                                         RequestContext& context, const Target& target,
                                         bool is_reply);

}  // namespace mm
