#pragma once

#include <string>

namespace mm {

// What signs a request to an S3 store. Without a key, the request is anonymous.
struct Signing {
  std::string region;
  std::string key_id;
  std::string secret;
  std::string session_token;
};

}  // namespace mm
