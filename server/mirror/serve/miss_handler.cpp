#include "server/mirror/serve/miss_handler.h"

#include "server/formats/names.h"
#include "server/mirror/serve/head_request.h"
#include "server/mirror/serve/refetch.h"
#include "server/mirror/serve/reply.h"
#include "server/policy/client_fields.h"
#include "server/policy/credentials.h"
#include "server/policy/variance.h"

namespace mm {
// Credentials are used only if upstream refuses the file without them, or says that its response
// depends on them. Only then is the file known to be private.
Task<Result<void>> MissHandler::run() {
  const Request& request = context_.request;
  if (!target_.may_pass || !is_signed_request(request.headers))
    untried_ =
        offers_for(request.headers, request.peer.remote.address, target_.url, settings_.upstream);
  if (target_.needs_credentials && !untried_.empty()) use_next_credentials();
  // The job's version may turn out to be another variant, which shows once it is stored.
  if (version_held_by_job({})) co_await dependencies_.fills.settled(now() + 5s);
  for (int look = 1; look <= 2 * max_lookups; ++look) {
    Result<CacheLookup::LookupResult> held = co_await look_up(look == 1);
    if (!held) co_return held.error();
    held->is_in_bucket = held->is_in_bucket && trusts_bucket_;
    const Result<Step> step = co_await advance(*held, look >= max_lookups);
    if (!step) co_return step.error();
    if (*step == Step::answered) {
      note_for_job();
      co_return Result<void>();
    }
    if (*step == Step::needs_credentials) use_next_credentials();
  }
  co_return evicted_at_once();
}

void MissHandler::use_next_credentials() {
  confirmed_as_.reset();
  credentials_ = std::move(untried_.front());
  untried_.erase(untried_.begin());
}

// A URL's entry holds the variant that was fetched first. Each other variant has a scope of its
// own.
bool MissHandler::switch_variant(const Headers& kept) {
  const Headers& request = context_.request.headers;
  if (target_.is_frozen() || target_.pin || target_.is_variant || !is_other_variant(kept, request))
    return false;
  target_.scope = "variant:" + variant_of(kept, forwarded_fields(request)) + target_.scope;
  target_.is_variant = true;
  confirmed_as_.reset();
  return true;
}

// A file that has just arrived may turn out to have companions.
void MissHandler::note_for_job() {
  const bool has_arrived =
      context_.outcome == Outcome::miss || context_.outcome == Outcome::collapsed;
  const bool is_chosen = target_.is_variant || !specific_accept(context_.request.headers).empty();
  if (has_arrived && !is_chosen && context_.sha256 && credentials_.empty() &&
      dependencies_.job_versions.covers(context_) && can_change(target_) &&
      formats::may_belong_to_set(formats::file_name_of(target_.url))) {
    dependencies_.job_versions.note_file(context_, target_.key, *context_.sha256, now());
  }
}

// The first lookup also finds a private copy stored for the client's credentials.
Task<Result<CacheLookup::LookupResult>> MissHandler::look_up(bool is_first) {
  const std::string auth_scope = dependencies_.secrets.auth_scope_of(credentials_);
  if (is_first && !untried_.empty()) {
    Result<CacheLookup::LookupResult> held = co_await cache_.look_up_local(target_, auth_scope);
    if (!held || (held->open_entry && !is_anonymous_only(*held))) co_return held;
    for (auto offer = untried_.begin(); offer != untried_.end(); ++offer) {
      const std::string own = dependencies_.secrets.auth_scope_of(*offer);
      Result<CacheLookup::LookupResult> private_copy = co_await cache_.look_up_local(target_, own);
      if (!private_copy || !private_copy->open_entry) continue;
      credentials_ = std::move(*offer);
      untried_.erase(untried_.begin(), std::next(offer));
      co_return private_copy;
    }
  }
  co_return co_await cache_.look_up(target_, auth_scope);
}

Duration MissHandler::ttl() const {
  return credentials_.empty() ? target_.ttl : std::min(target_.ttl, settings_.credential_ttl);
}

bool MissHandler::could_use_credentials(const FillSpec& spec) const {
  const auto is_their_origin = [&](const Source& source) {
    return source.url.origin() == spec.url.origin();
  };
  return !untried_.empty() && std::ranges::any_of(spec.sources, is_their_origin);
}

// The fields that might get this client other bytes. With a known hash, none can.
Headers MissHandler::withheld(const FillSpec& spec) const {
  if (spec.sha256 || !could_use_credentials(spec)) return {};
  return withheld_fields(untried_, credentials_);
}

bool MissHandler::is_anonymous_only(const CacheLookup::LookupResult& held) const {
  if (untried_.empty() || !held.has_copy()) return false;
  const Headers& kept = held.known.entry->version.description.headers;
  if (!kept.has("Vary")) return false;
  const Result<FillSpec> spec = spec_for(target_, held.known, dependencies_.secrets, "", {});
  return spec && varies_on(kept, withheld(*spec));
}

bool MissHandler::is_held_for_job(const CacheLookup::LookupResult& held) const {
  return held.open_entry && credentials_.empty() && held.open_entry->entry.is_in_set &&
         can_change(target_) && dependencies_.job_versions.covers(context_);
}

std::optional<Sha256> MissHandler::version_held_by_job(
    const CacheLookup::LookupResult& held) const {
  // An object without an entry may have been deleted.
  const bool is_alone = held.known.entry ? !held.known.entry->is_in_set : target_.heeds_refusal;
  if (!credentials_.empty() || !dependencies_.job_versions.covers(context_) || is_alone ||
      target_.is_variant)
    return std::nullopt;
  return dependencies_.job_versions.find(context_, target_.key, now());
}

// A job's first file of a set decides the version of all of them, so all must be fresh.
Task<Freshness> MissHandler::freshness_of(const CacheLookup::LookupResult& held) {
  if (confirmed_as_) co_return Freshness::fresh;
  if (!held.has_copy() || !cache_.is_fresh(*held.known.entry, ttl(), wall_time()))
    co_return Freshness::stale;
  if (!is_held_for_job(held) || target_.is_frozen() || settings_.offline)
    co_return Freshness::fresh;
  const CacheLookup::SetState set = co_await cache_.set_of(target_.key);
  co_return set.is_due ? Freshness::stale : Freshness::fresh;
}

MissAction MissHandler::action_for(const CacheLookup::LookupResult& held,
                                   Freshness freshness) const {
  const Copy copy = is_anonymous_only(held) ? Copy::anonymous_only : held.copy();
  const bool is_absence = held.has_copy() && held.known.entry->version.description.status != 200;
  const Wanted wanted = context_.request.is_head() || is_absence ? Wanted::head : Wanted::body;
  return next_action(copy, freshness, wanted, cache_.network());
}

Outcome MissHandler::outcome_for(const CacheLookup::LookupResult& held, Freshness freshness) const {
  if (!confirmed_as_) return freshness == Freshness::fresh ? Outcome::hit : Outcome::stale;
  const bool is_new = stale_hash_ != held.known.entry->version.sha256;
  return confirmed_as_ == Outcome::revalidated && is_new ? Outcome::miss : *confirmed_as_;
}

Task<Result<MissHandler::Step>> MissHandler::advance(const CacheLookup::LookupResult& held,
                                                     bool force) {
  if (held.has_copy() && switch_variant(held.known.entry->version.description.headers))
    co_return Step::retry_lookup;
  const std::optional<Sha256> held_version =
      is_anonymous_only(held) ? std::nullopt : version_held_by_job(held);
  if (held_version) {
    const Result<bool> sent = co_await send_version(held, *held_version);
    if (!sent) co_return sent.error();
    if (*sent) co_return Step::answered;
  }
  const Freshness freshness = co_await freshness_of(held);
  const MissAction action = action_for(held, freshness);
  switch (action) {
    case MissAction::use_credentials: co_return Step::needs_credentials;
    case MissAction::send:
    case MissAction::restore: co_return co_await send_copy(held, outcome_for(held, freshness));
    case MissAction::revalidate: stale_hash_ = held.known.entry->version.sha256; break;
    case MissAction::ask_for_head:
    case MissAction::fetch: break;
  }
  Target wanted = target_;
  if (held_version && !target_.is_frozen()) wanted.pin = held_version;
  co_return co_await ask_upstream(wanted, held, action, force);
}

Task<Result<MissHandler::Step>> MissHandler::ask_upstream(const Target& wanted,
                                                          const CacheLookup::LookupResult& held,
                                                          MissAction action, bool force) {
  Result<FillSpec> spec = co_await cache_.spec(wanted, held, credentials_);
  if (!spec) co_return spec.error();
  ask_as_client(*spec, context_.request.headers);
  const Headers left_out = withheld(*spec);
  FillRegistry& fills = dependencies_.fills;
  const std::shared_ptr<Fill> running = fills.find(spec->id);
  if (action == MissAction::ask_for_head && (!running || running->demand() != Demand::body)) {
    const bool by_fill =
        !std::exchange(has_asked_for_head_, true) && fills.heads().expects_get(*spec);
    fills.heads().note_head(*spec, nullptr, now());
    if (by_fill) co_return co_await ask_fill_for_head(std::move(*spec), held);
    const Result<bool> answered =
        co_await head_request(context_, *spec, dependencies_.upstream_config, fills, left_out);
    if (!answered) co_return answered.error();
    if (*answered) co_return Step::answered;
  }
  if (!held.has_copy()) spec->earlier = fills.heads().note_get(*spec, now());

  const Result<FillRegistry::Joined> joined = cache_.join_or_start(*spec, held, force);
  if (!joined && spec->has_fallback) co_return co_await send_copy(held, Outcome::stale);
  if (!joined) co_return joined.error();
  if (!joined->fill) co_return Step::retry_lookup;

  context_.outcome = joined->was_running ? Outcome::collapsed : Outcome::miss;
  if (spec->has_fallback) co_return co_await revalidate(*joined->fill, held);
  if (joined->was_running) co_return co_await follow_late(*joined->fill, force);
  co_return co_await follow(*joined->fill);
}

Task<Result<MissHandler::Step>> MissHandler::send_copy(const CacheLookup::LookupResult& held,
                                                       Outcome outcome) {
  context_.outcome = held.open_entry || outcome == Outcome::stale ? outcome : Outcome::restored;
  const Version& version = held.known.entry->version;
  if (is_held_for_job(held)) {
    const CacheLookup::SetState set = co_await cache_.set_of(target_.key);
    const auto own = set.hashes.find(target_.key);
    // The set has switched versions since the lookup.
    if (own != set.hashes.end() && own->second != version.sha256) co_return Step::retry_lookup;
    const Result<void> noted =
        dependencies_.job_versions.note_set(context_, target_.key, set.hashes, now());
    if (!noted) co_return noted.error();
  }

  if (action_for(held, Freshness::fresh) == MissAction::restore) co_return co_await restore(held);
  Result<void> sent;
  if (held.open_entry) {
    dependencies_.memory_cache.note_hit(*held.open_entry, wall_time());
    sent = co_await send_stored(context_, *held.open_entry);
    if (has_met_damage(context_, *held.open_entry)) {
      sent =
          co_await finish_from_new_copy(cache_, context_, target_, *held.open_entry, credentials_);
    }
  } else if (version.description.status != 200) {
    sent = absence_of(version);
  } else {
    sent = co_await send_head(context_, version);
  }
  if (!sent) co_return sent.error();
  co_return Step::answered;
}

// Returns false if the version has left the store and an ordinary fill can bring it back.
Task<Result<bool>> MissHandler::send_version(const CacheLookup::LookupResult& held,
                                             const Sha256& sha256) {
  const bool is_current = !held.known.entry || held.known.entry->version.sha256 == sha256;
  Result<std::shared_ptr<const OpenEntry>> open_entry = held.open_entry;
  if (!is_current || !held.open_entry)
    open_entry = co_await cache_.load_version(target_.key, sha256);
  if (!open_entry) co_return open_entry.error();
  if (!*open_entry) {
    if (expected_hash(target_, held.known) == sha256 || (is_current && !target_.is_frozen()))
      co_return false;
    co_return Error{Errc::mixed_versions,
                    "the version that belongs with this job's other files is no longer stored",
                    "run the job again"};
  }
  if (!confirmed_as_) context_.outcome = Outcome::hit;
  dependencies_.memory_cache.note_hit(**open_entry, wall_time());
  const Result<void> sent = co_await send_stored(context_, **open_entry);
  if (!sent) co_return sent.error();
  co_return true;
}

Task<Result<MissHandler::Step>> MissHandler::restore(const CacheLookup::LookupResult& held) {
  const Result<FillSpec> spec = cache_.restoration(target_, held);
  const Result<FillRegistry::Joined> joined =
      spec ? cache_.join_or_start(*spec, held, false) : spec.error();
  if (joined && !joined->fill) co_return Step::retry_lookup;
  Result<Step> step = joined ? Result<Step>() : joined.error();
  if (joined) step = co_await follow(*joined->fill);
  // For a mapping, the fill has already tried the mapping's sources too.
  if (step || target_.is_frozen() || context_.client.status() != 0 ||
      is_about_request(step.error()))
    co_return step;
  trusts_bucket_ = false;
  confirmed_as_.reset();
  co_return Step::retry_lookup;
}

}  // namespace mm
