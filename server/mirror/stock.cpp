#include "server/mirror/stock.h"

#include "server/mirror/backing.h"
#include "server/mirror/live_map.h"
#include "server/mirror/reply.h"
#include "server/policy/credentials.h"
#include "server/policy/impostor.h"
#include "server/policy/site.h"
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

// What another URL said about these bytes, less what may not hold for this one.
Description borrowed(const Version& version, const Target& target) {
  Description about = version.description;
  if (version.key == target.key && about.status == 200) return about;
  about = {.etag = etag_of(version.sha256),
           .last_modified = about.last_modified,
           .headers = site_for(target.url).kept_headers(target.url, {}),
           .source = blob_key(version.sha256)};
  const std::string_view type = version.description.headers.get("Content-Type");
  if (!type.empty()) about.headers.add("Content-Type", type);
  return about;
}

}  // namespace

Error vanished() {
  return {Errc::no_space, "the file left the store as soon as it had arrived", "raise --max-size"};
}

Task<Result<Found>> Stock::load(const EntryKey& key) {
  if (const std::shared_ptr<const Ready> ready = shelf_.find(key.key, key.audience)) {
    co_return Found{{ready->entry, ready->learned}, ready};
  }
  co_return co_await disk_.run(&Shelf::load, shelf_, key);
}

Task<Result<Stock::Holding>> Stock::look_up(const Target& target, const std::string& audience) {
  Result<Holding> held = co_await look_here(target, audience);
  if (backing_ == nullptr || !held || held->ready || !audience.empty()) co_return held;

  // While a fill runs, news could only lead to a second one.
  const bool may_ask = fills_.find(EntryKey{target.key}) == nullptr;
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
  const EntryKey key{target.key, audience};
  const std::uint64_t generation = shelf_.generation(key.key);
  Result<Found> found = co_await load(key);
  if (found && !holds(*found, target) && target.is_frozen() && audience.empty()) {
    const Result<bool> adopted = co_await disk_.run(&Stock::adopt, *this, target, *found);
    // A claim that is lost has taught us the fleet's hash.
    if (!adopted && adopted.error().code != Errc::conflict) co_return adopted.error();
    if (!adopted || *adopted) found = co_await load(key);
  }
  if (!found) co_return found.error();
  co_return Holding{found->known, holds(*found, target) ? found->ready : nullptr, generation};
}

Result<bool> Stock::adopt(const Target& target, const Found& found) {
  const Result<Order> order = order_for(target, found.known, secrets_, "", {});
  if (!order) return order.error();

  const auto is_from_sources = [&](const Version& version) {
    return std::ranges::count(order->sources, version.description.source, &Source::name) != 0;
  };
  std::optional<Version> version;
  if (order->sha256) {
    const Result<std::optional<Version>> readable =
        store_.find_readable(*order->sha256, target.key);
    if (!readable) return readable.error();
    version = *readable;
  } else if (found.ready && found.ready->entry.version.description.status == 200) {
    // What was cached before the URL was mapped is its first good fetch, if it has that source.
    if (is_from_sources(found.ready->entry.version)) version = found.ready->entry.version;
  }
  if (!version || order->size.value_or(version->size) != version->size) return false;
  Description about = borrowed(*version, target);
  if (is_from_sources(*version)) about.source = version->description.source;
  return store_.reuse(order->filing(std::move(about), version->sha256, version->size));
}

Result<Order> Stock::routed(Result<Order> order) const {
  if (!order) return order;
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

// Revalidations for the stored members of the key's set. What is mapped stays as it is.
std::vector<Order> Stock::orders_for_set(const std::string& key) const {
  const Result<std::vector<Entry>> members = store_.catalog().read(sets::members, key);
  if (!members || members->size() < 2) return {};
  const std::shared_ptr<const MapInForce> map = map_.current();
  std::vector<Order> orders;
  for (const Entry& member : *members) {
    Url url = Url::parse(member.version.key).value();
    const Routing routing = route_by_either_name(*map, {.strict = settings_.strict},
                                                 WayIn::mirror_url, true, url, settings_.upstream);
    if (routing.course != Routing::Course::mirror || routing.mapping != nullptr) continue;
    Result<Order> order =
        routed(order_for(target_of(url, routing, secrets_), {member}, secrets_, "", {}));
    if (!order) continue;
    const Result<std::optional<Blob>> blob = store_.blobs().open(member.version.sha256);
    order->previous_will_do = blob && blob->has_value();
    order->has_fallback = true;
    orders.push_back(std::move(*order));
  }
  return orders;
}

Task<Result<Order>> Stock::order(const Target& target, const Holding& held,
                                 const Headers& credentials) {
  const std::string audience = credentials.empty() ? "" : secrets_.audience_of(credentials);
  Result<Order> order = routed(order_for(target, held.known, secrets_, audience, credentials));
  if (!order) co_return order;
  order->previous_will_do = order->has_fallback = held.has_copy();
  order->previous_is_in_bucket = held.is_in_bucket;
  if (held.ready && order->learning == Learning::none &&
      order->visibility == Visibility::everyone) {
    std::vector<Order> members = co_await disk_.run(&Stock::orders_for_set, *this, target.key);
    if (members.size() > 1) co_return order_for_set(std::move(*order), std::move(members));
  }
  if (held.ready || audience.empty()) co_return order;

  // A file that another client has fetched need only be confirmed for this one.
  const auto find = [&] { return store_.catalog().read(versions::latest_private, target.key); };
  const Result<std::optional<Version>> other = co_await disk_.run(std::ref(find));
  const std::optional<Version> candidate = other ? *other : std::nullopt;
  if (candidate && is_strong_etag(candidate->description.upstream_etag) &&
      order->sha256.value_or(candidate->sha256) == candidate->sha256) {
    order->previous = candidate;
    order->previous_will_do = true;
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

Task<Result<void>> Stock::claim(const Filing& filing) {
  if (backing_ == nullptr) co_return Result<void>();
  co_return co_await disk_.run(&Store::claim, store_, filing);
}

Task<Result<Sha256>> Stock::hash_start(const File& file, std::uint64_t length) {
  const ByteRange start{0, length};
  Hasher hasher(Algorithm::sha256);
  const Result<void> read = co_await disk_.run(hash_range, file, start, hasher);
  if (!read) co_return read.error();
  co_return hasher.sha256();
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
    if (held->ready) co_return held->ready->entry;
    held->is_in_bucket = held->is_in_bucket && std::exchange(trusts_bucket, target.is_frozen());

    Result<Order> wanted;
    if (held->is_in_bucket) wanted = restoration(target, *held);
    if (!held->is_in_bucket) wanted = co_await order(target, *held, credentials);
    if (!wanted) co_return wanted.error();
    const Result<Fills::Joined> joined = join_or_start(*wanted, *held, look >= max_looks);
    if (!joined) co_return joined.error();
    if (!joined->fill) continue;

    const Fill::State state = co_await joined->fill->wait();
    const Result<void> outcome = outcome_of(state, target);
    const bool has_another_way = held->is_in_bucket && !trusts_bucket;
    if (outcome || outcome.error().code == Errc::conflict || has_another_way) continue;
    co_return explained(*wanted, outcome.error());
  }
  co_return vanished();
}

}  // namespace mm
