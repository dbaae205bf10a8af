#pragma once

#include <map>
#include <mutex>
#include <string>

#include "server/mirror/fill/fill_spec.h"
#include "server/policy/retries.h"

namespace mm {

// The name under which a host's limits are kept. Hosts limit each account apart, and an API
// apart from files, so each gets its own name.
std::string host_name_for(const FillSpec& spec, const Source& source);

// The waits that hosts have asked for with a 429. Any thread may call it.
class HostBackoff {
 public:
  explicit HostBackoff(Duration longest) : longest_(longest) {}

  // Starts a backoff for the host if the error is Errc::rate_limited.
  void note(const std::string& host, const Error& error);
  // When the host's backoff ends. In the past if there is no backoff.
  [[nodiscard]] Instant end_of(const std::string& host) const;
  // Like Retries::next(), but a source whose host is in backoff goes after the others.
  std::optional<Retries::NextAttempt> next_attempt(const FillSpec& spec, Retries& retries) const;

 private:
  const Duration longest_;
  mutable std::mutex mutex_;
  std::map<std::string, Instant> ends_;
};

}  // namespace mm
