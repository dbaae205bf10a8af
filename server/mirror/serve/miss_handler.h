#pragma once

#include "server/mirror/cache/cache_lookup.h"
#include "server/mirror/serve/job_versions.h"
#include "server/mirror/serve/relay.h"
#include "server/mirror/serve/request_context.h"

namespace mm {

// Serves one request that is anything but a fresh public hit.
class MissHandler {
 public:
  // Shared by all handlers.
  struct Dependencies {
    const Settings& settings;
    const Secrets& secrets;
    const UpstreamConfig& upstream_config;
    CacheLookup& cache;
    MemoryCache& memory_cache;
    FillRegistry& fills;
    Workers& disk;
    JobVersions& job_versions;
  };

  MissHandler(const Dependencies& dependencies, RequestContext& context, Target target)
      : dependencies_(dependencies), context_(context), target_(std::move(target)) {}

  Task<Result<void>> run();

 private:
  // The result of one step. `answered` ends the request, as does an error.
  enum class Step : std::uint8_t { answered, retry_lookup, needs_credentials };

  [[nodiscard]] Duration ttl() const;
  [[nodiscard]] bool could_use_credentials(const FillSpec& spec) const;
  [[nodiscard]] Headers withheld(const FillSpec& spec) const;
  [[nodiscard]] bool needs_client(const Fill::State& state) const;
  void use_next_credentials();
  bool switch_variant(const Headers& kept);
  Task<std::optional<Result<Step>>> send_if_fit(InFlightBody& body, const FillSpec& spec);
  [[nodiscard]] bool is_anonymous_only(const CacheLookup::LookupResult& held) const;

  [[nodiscard]] bool is_held_for_job(const CacheLookup::LookupResult& held) const;
  [[nodiscard]] RelayContext relay_context(const FillSpec& spec) const;

  [[nodiscard]] std::optional<Sha256> version_held_by_job(
      const CacheLookup::LookupResult& held) const;
  Task<Result<bool>> send_version(const CacheLookup::LookupResult& held, const Sha256& sha256);
  void note_for_job();
  [[nodiscard]] MissAction action_for(const CacheLookup::LookupResult& held,
                                      Freshness freshness) const;
  [[nodiscard]] Outcome outcome_for(const CacheLookup::LookupResult& held,
                                    Freshness freshness) const;

  Task<Freshness> freshness_of(const CacheLookup::LookupResult& held);
  Task<Result<CacheLookup::LookupResult>> look_up(bool is_first);
  Task<Result<Step>> advance(const CacheLookup::LookupResult& held, bool force);
  Task<Result<Step>> ask_upstream(const Target& wanted, const CacheLookup::LookupResult& held,
                                  MissAction action, bool force);
  Task<Result<Step>> ask_fill_for_head(FillSpec spec, const CacheLookup::LookupResult& held);
  Task<Result<Step>> send_copy(const CacheLookup::LookupResult& held, Outcome outcome);
  Task<Result<Step>> restore(const CacheLookup::LookupResult& held);
  Task<Fill::State> wait_for_upstream(Fill& fill);
  Task<Result<Step>> revalidate(Fill& fill, const CacheLookup::LookupResult& stale);
  Task<Result<Step>> follow(Fill& fill);
  Task<Result<Step>> follow_late(Fill& fill, bool force);
  Task<Result<bool>> read(InFlightBody& in_flight, const FillSpec& spec);
  Task<Result<Step>> relay(const FillSpec& spec);
  Task<Result<Step>> recover(const FillSpec& spec, const Error& error);

  const Dependencies& dependencies_;
  const Settings& settings_ = dependencies_.settings;
  CacheLookup& cache_ = dependencies_.cache;
  RequestContext& context_;
  Target target_;

  Headers credentials_;           // In use. Empty while the request is anonymous.
  std::vector<Headers> untried_;  // The credentials to try next, in order.
  // Set once upstream has been asked, so that what is stored then counts as fresh.
  std::optional<Outcome> confirmed_as_;
  std::optional<Sha256> stale_hash_;  // The stored hash before revalidation.
  bool trusts_bucket_ = true;
  bool has_asked_for_head_ = false;
};

}  // namespace mm
