#pragma once

#include <map>
#include <mutex>
#include <string>

#include "server/mirror/fill/fill_spec.h"
#include "server/policy/retries.h"

namespace mm {

// Hosts count requests for each account, so each has a name of its own.
std::string host_name_for(const FillSpec& spec, const Source& source);

// The waits that hosts have asked for with a 429. Any thread may call it.
class HostBackoff {
 public:
  explicit HostBackoff(Duration longest) : longest_(longest) {}

  // Heeds the error if it is such a request.
  void note(const std::string& host, const Error& error);
  // In the past, if there is none.
  [[nodiscard]] Instant end_of(const std::string& host) const;
  // A source whose host has asked for a wait lets the others go first.
  std::optional<Retries::NextAttempt> next_attempt(const FillSpec& spec, Retries& retries) const;

 private:
  const Duration longest_;
  mutable std::mutex mutex_;
  std::map<std::string, Instant> ends_;
};

}  // namespace mm
