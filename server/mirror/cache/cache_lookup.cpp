#include "server/mirror/cache/cache_lookup.h"

#include "config/origin_alias.h"
#include "server/mirror/cache/adoption.h"
#include "server/mirror/cache/remote_tier.h"
#include "server/mirror/map/live_map.h"
#include "server/mirror/serve/reply.h"
#include "server/policy/content_sniff.h"
#include "server/policy/credentials.h"
#include "server/store/sets.h"
#include "server/store/versions.h"

namespace mm {
namespace {

bool holds(const Found& found, const Target& target) {
  return found.open_entry &&
         is_usable(target, found.open_entry->entry.version, found.open_entry->record->learned);
}

Result<void> outcome_of(const Fill::State& state, const Target& target) {
  if (state.outcome && state.outcome->has_error()) return *state.outcome;
  if (state.is_page) return wrong_content_error(BodyKind::page, target.key);
  return {};
}

}  // namespace

Error evicted_at_once() {
  return {Errc::no_space, "the file left the store as soon as it had arrived", "raise --max-size"};
}

Task<Result<Found>> CacheLookup::load(const EntryKey& key) {
  if (const std::shared_ptr<const OpenEntry> open_entry = memory_.find(key.key, key.partition())) {
    co_return Found{{open_entry->entry, open_entry->record->learned}, open_entry};
  }
  co_return co_await disk_.run(&MemoryCache::load, memory_, key);
}

Task<Result<CacheLookup::LookupResult>> CacheLookup::look_up(const Target& target,
                                                             const std::string& auth_scope) {
  Result<LookupResult> held = co_await look_up_local(target, auth_scope);
  if (remote_ == nullptr || !held || held->open_entry || !auth_scope.empty() || target.is_variant)
    co_return held;

  // Skip the bucket while a fill runs; its response could start a duplicate fill.
  const bool may_ask = fills_.find(target.entry()) == nullptr;
  const Result<bool> is_there = co_await remote_->look_up_remote(target, may_ask);
  if (!is_there) co_return is_there.error();
  held = co_await look_up_local(target, auth_scope);
  if (held && !held->open_entry && held->known.entry) {
    held->is_in_bucket =
        *is_there && is_usable(target, held->known.entry->version, held->known.learned);
  }
  co_return held;
}

Task<Result<CacheLookup::LookupResult>> CacheLookup::look_up_local(const Target& target,
                                                                   const std::string& auth_scope) {
  const EntryKey key = target.entry(auth_scope);
  const std::uint64_t generation = memory_.generation(key.key);
  Result<Found> found = co_await load(key);
  if (found && !holds(*found, target) && may_adopt(target)) {
    const Result<bool> adopted =
        co_await disk_.run(adopt, store_, secrets_, target, auth_scope, *found);
    // A conflict means that another node claimed the URL first, and the fleet's hash is now known.
    if (!adopted && adopted.error().code != Errc::conflict) co_return adopted.error();
    if (!adopted || *adopted) found = co_await load(key);
  }
  if (!found) co_return found.error();
  co_return LookupResult{found->known, holds(*found, target) ? found->open_entry : nullptr,
                         generation};
}

// The map may know an origin that has an alias by either name. The first rule that matches decides.
bool CacheLookup::validates(const Url& url) const {
  const std::shared_ptr<const EffectiveMap> map = map_.for_clients();
  const Rule* rule = map->file->rule_for(url);
  const Rule* other = map->file->rule_for(real_url(url, settings_.upstream));
  if (rule == nullptr || (other != nullptr && other < rule)) rule = other;
  return rule == nullptr || rule->validates;
}

Result<FillSpec> CacheLookup::routed(Result<FillSpec> spec) const {
  if (!spec) return spec;
  spec->validates = validates(spec->url);
  std::vector<Source>& sources = spec->sources;
  if (settings_.upstream.parent && !sources.empty())
    ask_parent_first(*spec, *settings_.upstream.parent);
  if (settings_.offline) sources.clear();
  if (remote_ != nullptr && spec->sha256 && spec->visibility == Visibility::everyone) {
    if (const std::optional<Source> bucket = remote_->source_of(*spec->sha256))
      sources.insert(sources.begin(), *bucket);
  }
  if (!sources.empty()) return spec;
  if (settings_.offline) return offline_error();
  return Error{Errc::bucket, "only the bucket could have this, and it cannot give it now",
               "ask for the file by its URL"};
}

Result<FillSpec> CacheLookup::restoration(const Target& target, const LookupResult& held) const {
  Result<FillSpec> spec = spec_for(target, held.known, secrets_, "", {});
  if (spec) restore(*spec, *held.known.entry);
  return routed(std::move(spec));
}

void CacheLookup::for_each_member(
    const std::string& key,
    const std::function<void(const Target&, const KeyRecord&)>& visit) const {
  const std::shared_ptr<const EffectiveMap> map = map_.for_clients();
  std::ignore = store_.catalog().read([&](Database& database) {
    sets::for_each_member(database, key, [&](const std::string& member) {
      Url url = Url::parse(member).value();
      const Routing routing =
          route_by_either_name(*map, {.strict = settings_.strict}, EntryPoint::mirror_url, true,
                               url, settings_.upstream);
      if (routing.disposition != Routing::Disposition::mirror) return;
      const Target target = target_of(url, routing, secrets_);
      visit(target, versions::record_of_key(database, target.entry()));
    });
  });
}

// Revalidation specs for the stored members of the key's set. Mapped members are left alone.
std::vector<FillSpec> CacheLookup::specs_for_set(const std::string& key) const {
  std::vector<FillSpec> specs;
  for_each_member(key, [&](const Target& target, const KeyRecord& known) {
    if (target.is_frozen() || !known.entry) return;
    Result<FillSpec> spec = routed(spec_for(target, known, secrets_, "", {}));
    if (spec) specs.push_back(std::move(*spec));
  });
  for (FillSpec& spec : specs) {
    const Result<std::optional<Blob>> blob = store_.blobs().open(spec.previous->sha256);
    if (blob && blob->has_value()) spec.goal = goal::Revalidate();
    spec.has_fallback = true;
  }
  return specs;
}

CacheLookup::SetState CacheLookup::read_set(const std::string& key) const {
  SetState set;
  for_each_member(key, [&](const Target& target, const KeyRecord& known) {
    const bool is_stored = known.entry && is_usable(target, known.entry->version, known.learned);
    std::optional<Sha256> hash = expected_hash(target, known);
    if (!hash && is_stored) hash = known.entry->version.sha256;
    if (hash) set.hashes.emplace(target.key, *hash);
    if (!target.is_frozen() && !(is_stored && is_fresh(*known.entry, target.ttl, wall_time())))
      set.is_due = true;
  });
  return set;
}

Task<CacheLookup::SetState> CacheLookup::set_of(const std::string& key) {
  co_return co_await disk_.run(&CacheLookup::read_set, *this, key);
}

Task<Result<std::shared_ptr<const OpenEntry>>> CacheLookup::load_version(const std::string& key,
                                                                         const Sha256& sha256) {
  co_return co_await disk_.run(&MemoryCache::load_version, memory_, key, sha256);
}

Task<std::vector<Entry>> CacheLookup::history_of(const std::string& key) {
  const auto read = [&] { return store_.catalog().read(versions::history_of, key); };
  const Result<std::vector<Entry>> own = co_await disk_.run(std::ref(read));
  std::vector<Entry> history;
  if (remote_ != nullptr) history = co_await remote_->versions_of(key);
  if (own) history.insert(history.end(), own->begin(), own->end());
  co_return history;
}

bool CacheLookup::is_fresh(const Entry& entry, Duration ttl, Time now) const {
  // A lock file must pin what upstream has now.
  const bool is_from_before =
      settings_.is_recording && ttl != forever && entry.checked_at < started_at_;
  return !is_from_before && mm::is_fresh(entry, ttl, now);
}

Task<Result<FillSpec>> CacheLookup::spec(const Target& target, const LookupResult& held,
                                         const Headers& credentials) {
  const std::string auth_scope = secrets_.auth_scope_of(credentials);
  Result<FillSpec> spec = routed(spec_for(target, held.known, secrets_, auth_scope, credentials));
  if (!spec) co_return spec;
  // A write may change what a validator does not cover, such as an object's metadata.
  const bool may_be_current =
      held.has_copy() && (target.is_frozen() || !held.known.entry->is_overwritten());
  if (may_be_current) spec->goal = goal::Revalidate{held.copy()};
  spec->has_fallback = may_be_current && !settings_.is_recording;
  if (held.open_entry && held.open_entry->entry.is_in_set &&
      spec->hash_policy == HashPolicy::none && spec->visibility == Visibility::everyone) {
    std::vector<FillSpec> members =
        co_await disk_.run(&CacheLookup::specs_for_set, *this, target.key);
    if (members.size() > 1) co_return spec_for_set(std::move(*spec), std::move(members));
  }
  if (held.open_entry || auth_scope.empty()) co_return spec;

  // A file that another client has fetched need only be confirmed for this one.
  const auto find = [&] { return store_.catalog().read(versions::likeliest, target.key); };
  const Result<std::optional<Version>> other = co_await disk_.run(std::ref(find));
  const std::optional<Version> candidate = other ? *other : std::nullopt;
  if (candidate && is_strong_etag(candidate->description.upstream_etag) &&
      spec->sha256.value_or(candidate->sha256) == candidate->sha256) {
    spec->previous = candidate;
    spec->goal = goal::Revalidate();
  }
  co_return spec;
}

Result<FillRegistry::Joined> CacheLookup::join_or_start(const FillSpec& spec,
                                                        const LookupResult& held, bool force) {
  // Join a running first fetch, even if another node has claimed a hash since it began. The fetch
  // is checked against the fleet's hash at commit.
  if (remote_ != nullptr && spec.hash_policy == HashPolicy::if_first) {
    const std::shared_ptr<Fill> first = fills_.find(spec.entry);
    if (first && first->spec().hash_policy == HashPolicy::if_first && !first->spec().sha256)
      return FillRegistry::Joined{first, true};
  }
  return fills_.join_or_start(
      spec, [&] { return force || memory_.generation(spec.entry.key) == held.generation; });
}

Error CacheLookup::explained(const FillSpec& spec, const Error& error) const {
  if (settings_.offline) return offline_error();
  const bool is_gone = error.upstream_status == 404 || error.upstream_status == 410;
  if (remote_ == nullptr || spec.hash_policy == HashPolicy::none || !is_gone) return error;
  // The bucket may still have a mapped file whose sources are gone, so report a bucket failure too.
  const Result<void> bucket = remote_->health();
  if (bucket) return error;
  return {Errc::bucket, error.cause + ", and " + bucket.error().cause, bucket.error().remedy};
}

Task<Result<void>> CacheLookup::learn(const NewVersion& new_version) {
  if (new_version.hash_policy != HashPolicy::if_first) co_return Result<void>();
  const auto write = [&]() -> Result<void> {
    MM_TRY(store_.claim(new_version));
    const Result<bool> is_held =
        store_.catalog().write(Durability::full, versions::learn, new_version, wall_time());
    store_.invalidate(new_version.version.key);
    if (!is_held) return is_held.error();
    return *is_held ? Result<void>() : learned_otherwise();
  };
  co_return co_await disk_.run(std::ref(write));
}

Task<Result<Entry>> CacheLookup::ensure(const Target& target) {
  const Headers anonymous;
  const Headers own = own_credentials(target.url, settings_.upstream);
  auto stored = co_await ensure_for(target, anonymous);
  if (!stored && !own.empty() && may_need_credentials(stored.error()))
    stored = co_await ensure_for(target, own);
  if (!stored) co_return stored.error();
  const Entry& entry = (*stored)->entry;
  co_return entry.version.description.status == 200 ? Result<Entry>(entry)
                                                    : absence_of(entry.version);
}

Task<Result<std::shared_ptr<const OpenEntry>>> CacheLookup::ensure_for(const Target& target,
                                                                       const Headers& credentials) {
  const std::string auth_scope = secrets_.auth_scope_of(credentials);
  bool trusts_bucket = true;
  for (int look = 1; look <= max_lookups + 1; ++look) {
    Result<LookupResult> held = co_await look_up(target, auth_scope);
    if (!held) co_return held.error();
    held->is_in_bucket = held->is_in_bucket && std::exchange(trusts_bucket, target.is_frozen());

    const MissAction action = next_action(held->copy(), Freshness::fresh, Wanted::body, network());
    if (action == MissAction::send) co_return held->open_entry;
    Result<FillSpec> wanted;
    if (action == MissAction::restore) wanted = restoration(target, *held);
    if (action == MissAction::fetch) wanted = co_await spec(target, *held, credentials);
    if (!wanted) co_return wanted.error();
    const Result<FillRegistry::Joined> joined = join_or_start(*wanted, *held, look >= max_lookups);
    if (!joined) co_return joined.error();
    if (!joined->fill) continue;

    const Fill::State state = co_await joined->fill->wait();
    const Result<void> outcome = outcome_of(state, target);
    const bool has_another_way = action == MissAction::restore && !trusts_bucket;
    if (outcome || outcome.error().code == Errc::conflict || has_another_way) continue;
    co_return explained(*wanted, outcome.error());
  }
  co_return evicted_at_once();
}

Task<std::shared_ptr<Fill>> CacheLookup::prefetch(const Target& target, std::uint64_t most_bytes) {
  const std::string everyone;
  const Headers anonymous;
  const Result<LookupResult> held = co_await look_up(target, everyone);
  if (!held || held->open_entry) co_return nullptr;
  Result<FillSpec> wanted;
  if (held->is_in_bucket) wanted = restoration(target, *held);
  if (!held->is_in_bucket) wanted = co_await spec(target, *held, anonymous);
  if (!wanted) co_return nullptr;
  wanted->demand = Demand::none;
  wanted->unwanted_limit = most_bytes;
  const Result<FillRegistry::Joined> joined = join_or_start(*wanted, *held, false);
  co_return joined && !joined->was_running ? joined->fill : nullptr;
}

}  // namespace mm
