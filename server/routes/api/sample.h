#pragma once

#include "server/routes/api/call.h"

namespace mm::api {

// A sample fetches what one URL has now, whatever the map and the store say.
struct Sampling {
  Url url;
  std::optional<Sha256> sha256;  // If set, other bytes are an error.
  bool trusts_validators = true;
  bool retries = true;
  std::string accept;  // See Mapping.
};

// The bytes are stored detached from the URL, so no job gets them under it.
Task<Result<Version>> take_sample(const Services& services, const Sampling& sampling);

// Whether a sample has failed because the file is no longer there.
bool means_gone(const Error& error);

}  // namespace mm::api
