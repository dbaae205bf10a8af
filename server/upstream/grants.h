#pragma once

#include <map>
#include <mutex>

#include "common/sha256.h"
#include "server/protocols/handshake.h"

namespace mm {

// The grants that have not expired, each for the credentials that got it. Thread-safe.
class Grants {
 public:
  [[nodiscard]] std::optional<Grant> find(std::string_view scope, const Headers& credentials) const;
  void put(std::string_view scope, const Headers& credentials, const Grant& grant);

 private:
  struct Held {
    Grant grant;
    Instant expiry;
  };

  mutable std::mutex mutex_;
  std::map<Sha256, Held> grants_;
};

}  // namespace mm
