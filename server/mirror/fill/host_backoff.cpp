#include "server/mirror/fill/host_backoff.h"
#include "server/protocols/adapters.h"

namespace mm {

std::string host_name_for(const FillSpec& spec, const Source& source) {
  const bool is_api = protocol_for(source.url).is_call(source.url);
  return std::string(source.url.origin()) + (is_api ? "/api " : "") + spec.entry.auth_scope;
}

void HostBackoff::note(const std::string& host, const Error& error) {
  if (error.code != Errc::rate_limited) return;
  const Duration wait = std::min(retry_after(error, wall_time()).value_or(1s), longest_);
  const Instant time = now();
  const std::scoped_lock lock(mutex_);
  std::erase_if(ends_, [&](const auto& item) { return item.second <= time; });
  ends_[host] = std::max(ends_[host], time + wait);
}

Instant HostBackoff::end_of(const std::string& host) const {
  const std::scoped_lock lock(mutex_);
  const auto found = ends_.find(host);
  return found == ends_.end() ? Instant() : found->second;
}

std::optional<Retries::NextAttempt> HostBackoff::next_attempt(const FillSpec& spec,
                                                              Retries& retries) const {
  for (std::size_t source = 0; source < spec.sources.size(); ++source)
    retries.defer(source, end_of(host_name_for(spec, spec.sources[source])));
  return retries.next();
}

}  // namespace mm
