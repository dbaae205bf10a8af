#include "server/mirror/stock.h"

#include "server/mirror/adoption.h"
#include "server/mirror/backing.h"
#include "server/mirror/live_map.h"
#include "server/mirror/reply.h"
#include "server/policy/credentials.h"
#include "config/origin_alias.h"
#include "server/policy/impostor.h"
#include "server/store/sets.h"
#include "server/store/versions.h"

namespace mm {
namespace {

bool holds(const Found& found, const Target& target) {
  return found.ready && is_usable(target, found.ready->entry.version, found.ready->learned);
}

Result<void> outcome_of(const Fill::State& state, const Target& target) {
  if (state.outcome && state.outcome->has_error()) return *state.outcome;
  if (state.is_page) return impostor_error(Content::page, target.key);
  return {};
}

}  // namespace

Error vanished() {
  return {Errc::no_space, "the file left the store as soon as it had arrived", "raise --max-size"};
}

Task<Result<Found>> Stock::load(const EntryKey& key) {
  if (const std::shared_ptr<const Ready> ready = shelf_.find(key.key, key.partition())) {
    co_return Found{{ready->entry, ready->learned}, ready};
  }
  co_return co_await disk_.run(&Shelf::load, shelf_, key);
}

Task<Result<Stock::Holding>> Stock::look_up(const Target& target, const std::string& audience) {
  Result<Holding> held = co_await look_here(target, audience);
  if (backing_ == nullptr || !held || held->ready || !audience.empty()) co_return held;

  // While a fill runs, news could only lead to a second one.
  const bool may_ask = fills_.find(target.entry()) == nullptr;
  const Result<bool> is_there = co_await backing_->recall(target, may_ask);
  if (!is_there) co_return is_there.error();
  held = co_await look_here(target, audience);
  if (held && !held->ready && held->known.entry) {
    held->is_in_bucket =
        *is_there && is_usable(target, held->known.entry->version, held->known.learned);
  }
  co_return held;
}

Task<Result<Stock::Holding>> Stock::look_here(const Target& target, const std::string& audience) {
  const EntryKey key = target.entry(audience);
  const std::uint64_t generation = shelf_.generation(key.key);
  Result<Found> found = co_await load(key);
  if (found && !holds(*found, target) && may_adopt(target)) {
    const Result<bool> adopted =
        co_await disk_.run(adopt, store_, secrets_, target, audience, *found);
    // A claim that is lost has taught us the fleet's hash.
    if (!adopted && adopted.error().code != Errc::conflict) co_return adopted.error();
    if (!adopted || *adopted) found = co_await load(key);
  }
  if (!found) co_return found.error();
  co_return Holding{found->known, holds(*found, target) ? found->ready : nullptr, generation};
}

// The map may know an origin that has an alias by either name. The first rule that matches decides.
bool Stock::validates(const Url& url) const {
  const std::shared_ptr<const MapInForce> map = map_.for_clients();
  const Rule* rule = map->file->rule_for(url);
  const Rule* other = map->file->rule_for(real_url(url, settings_.upstream));
  if (rule == nullptr || (other != nullptr && other < rule)) rule = other;
  return rule == nullptr || rule->validates;
}

Result<Order> Stock::routed(Result<Order> order) const {
  if (!order) return order;
  order->validates = validates(order->url);
  std::vector<Source>& sources = order->sources;
  if (settings_.upstream.parent && !sources.empty())
    ask_parent_first(*order, *settings_.upstream.parent);
  if (settings_.offline) sources.clear();
  if (backing_ != nullptr && order->sha256 && order->visibility == Visibility::everyone) {
    if (const std::optional<Source> bucket = backing_->source_of(*order->sha256))
      sources.insert(sources.begin(), *bucket);
  }
  if (!sources.empty()) return order;
  if (settings_.offline) return offline_error();
  return Error{Errc::bucket, "only the bucket could have this, and it cannot give it now",
               "ask for the file by its URL"};
}

Result<Order> Stock::restoration(const Target& target, const Holding& held) const {
  Result<Order> order = order_for(target, held.known, secrets_, "", {});
  if (order) restore(*order, *held.known.entry);
  return routed(std::move(order));
}

void Stock::for_each_member(
    const std::string& key,
    const std::function<void(const Target&, const Knowledge&)>& visit) const {
  const std::shared_ptr<const MapInForce> map = map_.for_clients();
  std::ignore = store_.catalog().read([&](Database& database) {
    sets::for_each_member(database, key, [&](const std::string& member) {
      Url url = Url::parse(member).value();
      const Routing routing = route_by_either_name(
          *map, {.strict = settings_.strict}, WayIn::mirror_url, true, url, settings_.upstream);
      if (routing.course != Routing::Course::mirror) return;
      const Target target = target_of(url, routing, secrets_);
      visit(target, versions::knowledge_of(database, target.entry()));
    });
  });
}

// Revalidations for the stored members of the key's set. What is mapped stays as it is.
std::vector<Order> Stock::orders_for_set(const std::string& key) const {
  std::vector<Order> orders;
  for_each_member(key, [&](const Target& target, const Knowledge& known) {
    if (target.is_frozen() || !known.entry) return;
    Result<Order> order = routed(order_for(target, known, secrets_, "", {}));
    if (order) orders.push_back(std::move(*order));
  });
  for (Order& order : orders) {
    const Result<std::optional<Blob>> blob = store_.blobs().open(order.previous->sha256);
    if (blob && blob->has_value()) order.goal = goal::Revalidate();
    order.has_fallback = true;
  }
  return orders;
}

Stock::SetState Stock::read_set(const std::string& key) const {
  SetState set;
  for_each_member(key, [&](const Target& target, const Knowledge& known) {
    const bool is_stored = known.entry && is_usable(target, known.entry->version, known.learned);
    std::optional<Sha256> hash = expected_hash(target, known);
    if (!hash && is_stored) hash = known.entry->version.sha256;
    if (hash) set.hashes.emplace(target.key, *hash);
    if (!target.is_frozen() && !(is_stored && is_fresh(*known.entry, target.ttl, wall_time())))
      set.is_due = true;
  });
  return set;
}

Task<Stock::SetState> Stock::set_of(const std::string& key) {
  co_return co_await disk_.run(&Stock::read_set, *this, key);
}

Task<Result<std::shared_ptr<const Ready>>> Stock::load_version(const std::string& key,
                                                               const Sha256& sha256) {
  co_return co_await disk_.run(&Shelf::load_version, shelf_, key, sha256);
}

Task<std::vector<Entry>> Stock::history_of(const std::string& key) {
  const auto read = [&] { return store_.catalog().read(versions::history_of, key); };
  const Result<std::vector<Entry>> own = co_await disk_.run(std::ref(read));
  std::vector<Entry> history;
  if (backing_ != nullptr) history = co_await backing_->versions_of(key);
  if (own) history.insert(history.end(), own->begin(), own->end());
  co_return history;
}

bool Stock::is_fresh(const Entry& entry, Duration ttl, Time now) const {
  // A lock must pin what upstream has now.
  const bool is_from_before =
      settings_.is_recording && ttl != forever && entry.checked_at < started_at_;
  return !is_from_before && mm::is_fresh(entry, ttl, now);
}

Task<Result<Order>> Stock::order(const Target& target, const Holding& held,
                                 const Headers& credentials) {
  const std::string audience = credentials.empty() ? "" : secrets_.audience_of(credentials);
  Result<Order> order = routed(order_for(target, held.known, secrets_, audience, credentials));
  if (!order) co_return order;
  if (held.has_copy()) order->goal = goal::Revalidate{held.copy()};
  order->has_fallback = held.has_copy() && !settings_.is_recording;
  if (held.ready && held.ready->entry.is_in_set && order->learning == Learning::none &&
      order->visibility == Visibility::everyone) {
    std::vector<Order> members = co_await disk_.run(&Stock::orders_for_set, *this, target.key);
    if (members.size() > 1) co_return order_for_set(std::move(*order), std::move(members));
  }
  if (held.ready || audience.empty()) co_return order;

  // A file that another client has fetched need only be confirmed for this one.
  const auto find = [&] { return store_.catalog().read(versions::likeliest, target.key); };
  const Result<std::optional<Version>> other = co_await disk_.run(std::ref(find));
  const std::optional<Version> candidate = other ? *other : std::nullopt;
  if (candidate && is_strong_etag(candidate->description.upstream_etag) &&
      order->sha256.value_or(candidate->sha256) == candidate->sha256) {
    order->previous = candidate;
    order->goal = goal::Revalidate();
  }
  co_return order;
}

Result<Fills::Joined> Stock::join_or_start(const Order& order, const Holding& held, bool insist) {
  // Another node's claim may have come in since a first fetch began here. That is held to it too.
  if (backing_ != nullptr && order.learning == Learning::if_first) {
    const std::shared_ptr<Fill> first = fills_.find(order.entry);
    if (first && first->order().learning == Learning::if_first && !first->order().sha256)
      return Fills::Joined{first, true};
  }
  return fills_.join_or_start(
      order, [&] { return insist || shelf_.generation(order.entry.key) == held.generation; });
}

Error Stock::explained(const Order& order, const Error& error) const {
  if (settings_.offline) return offline_error();
  const bool is_gone = error.upstream_status == 404 || error.upstream_status == 410;
  if (backing_ == nullptr || order.learning == Learning::none || !is_gone) return error;
  // A mapped file may outlive its sources there.
  const Result<void> bucket = backing_->health();
  if (bucket) return error;
  return {Errc::bucket, error.cause + ", and " + bucket.error().cause, bucket.error().remedy};
}

Task<Result<void>> Stock::learn(const Filing& filing) {
  if (filing.learning != Learning::if_first) co_return Result<void>();
  const auto write = [&]() -> Result<void> {
    MM_TRY(store_.claim(filing));
    const Result<bool> is_held =
        store_.catalog().write(Durability::full, versions::learn, filing, wall_time());
    store_.announce(filing.version.key);
    if (!is_held) return is_held.error();
    return *is_held ? Result<void>() : learned_otherwise();
  };
  co_return co_await disk_.run(std::ref(write));
}

Task<Result<Entry>> Stock::ensure(const Target& target) {
  const Headers anonymous;
  const Headers own = own_credentials(target.url, settings_.upstream);
  Result<Entry> entry = co_await ensure_for(target, anonymous);
  if (!entry && !own.empty() && may_need_credentials(entry.error()))
    entry = co_await ensure_for(target, own);
  if (entry && entry->version.description.status != 200) co_return absence_of(entry->version);
  co_return entry;
}

Task<Result<Entry>> Stock::ensure_for(const Target& target, const Headers& credentials) {
  const std::string audience = credentials.empty() ? "" : secrets_.audience_of(credentials);
  bool trusts_bucket = true;
  for (int look = 1; look <= max_looks + 1; ++look) {
    Result<Holding> held = co_await look_up(target, audience);
    if (!held) co_return held.error();
    held->is_in_bucket = held->is_in_bucket && std::exchange(trusts_bucket, target.is_frozen());

    const MissAction action = next_action(held->copy(), Freshness::fresh, Wanted::body, network());
    if (action == MissAction::send) co_return held->ready->entry;
    Result<Order> wanted;
    if (action == MissAction::restore) wanted = restoration(target, *held);
    if (action == MissAction::fetch) wanted = co_await order(target, *held, credentials);
    if (!wanted) co_return wanted.error();
    const Result<Fills::Joined> joined = join_or_start(*wanted, *held, look >= max_looks);
    if (!joined) co_return joined.error();
    if (!joined->fill) continue;

    const Fill::State state = co_await joined->fill->wait();
    const Result<void> outcome = outcome_of(state, target);
    const bool has_another_way = action == MissAction::restore && !trusts_bucket;
    if (outcome || outcome.error().code == Errc::conflict || has_another_way) continue;
    co_return explained(*wanted, outcome.error());
  }
  co_return vanished();
}

}  // namespace mm
