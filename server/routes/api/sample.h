#pragma once

#include "server/routes/api/call.h"

namespace mm::api {

// Asks one URL for what it has now, whatever the map and the store say.
struct Sampling {
  Url url;
  std::optional<Sha256> sha256;  // Other bytes are then an error.
  bool trusts_validators = true;
  bool retries = true;
};

// The bytes are stored aside, so no job gets them under that URL.
Task<Result<Version>> take_sample(const Services& services, const Sampling& sampling);

// Whether a sample has failed because the file is no longer there.
bool means_gone(const Error& error);

}  // namespace mm::api
