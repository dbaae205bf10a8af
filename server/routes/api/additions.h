#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "common/result.h"
#include "config/mapping.h"

namespace mm {

// In-memory state of mappings that are being added over the API: claims and fetch failures.
class Additions {
 public:
  // While a claim lives, no different mapping of that URL can be claimed. So of two racing
  // requests, one loses before it has fetched or learned anything.
  using Claim = std::shared_ptr<const Mapping>;
  Result<Claim> claim(const Mapping& mapping);

  // Keeps the mappings of this URL that are still being checked from being recorded. False if there
  // are none.
  bool cancel(const Url& url);
  [[nodiscard]] bool is_cancelled(const Claim& claim) const;

  // Why the last fetch for a key failed; empty if it did not.
  void set_failure(const std::string& key, const std::string& cause);
  [[nodiscard]] std::string failure(const std::string& key) const;

 private:
  mutable std::mutex mutex_;
  std::list<std::weak_ptr<const Mapping>> claims_;
  std::map<std::string, std::string> failures_;
};

}  // namespace mm
