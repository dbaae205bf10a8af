// Choosing the version that each file of a set moves to.

#include <fmt/format.h>

#include <algorithm>

#include "server/mirror/fill/model_check.h"
#include "server/protocols/redirects.h"
#include "server/routes/api/acceptance.h"
#include "server/routes/api/pins.h"
#include "server/routes/api/sample.h"
#include "server/routes/api/set_members.h"
#include "server/routes/api/subject.h"
#include "server/store/acceptances.h"
#include "server/store/blob_refs.h"
#include "server/store/detached.h"
#include "server/store/versions.h"

namespace mm::api {
namespace {

std::string hex_or_empty(const std::optional<Sha256>& hash) { return hash ? hash->hex() : ""; }

std::optional<Sha256> hash_among(const acceptances::Pins& pins, const std::string& key) {
  const auto found = pins.find(key);
  return found == pins.end() ? std::nullopt : Sha256::from_hex(found->second);
}

// Blocks, like the next two.
Result<Sha256> version_before(const Services& services, const std::string& key,
                              const std::optional<Sha256>& held) {
  // This node may have missed some versions.
  if (services.fleet != nullptr) {
    if (const auto before = services.fleet->replica().hash_before(key, held)) return *before;
  }
  Catalog& catalog = services.store.catalog();
  const Result<acceptances::Pins> pins = catalog.read(acceptances::before, key, hex_or_empty(held));
  if (!pins) return pins.error();
  if (const std::optional<Sha256> before = hash_among(*pins, key)) return *before;

  // The pin was changed without an acceptance, so fall back to the version history.
  MM_TRY(services.store.flush_accesses());
  const Result<std::vector<Sha256>> history = catalog.read(versions::stored_hashes, key);
  if (!history) return history.error();
  for (const Sha256& hash : *history) {
    if (hash != held) return hash;
  }
  return Error{Errc::not_found, "no other version of this URL is stored",
               "name the hash to go back to with --sha256"};
}

// The other sources have the old bytes, so the URL itself goes first if it has the new, else last.
Result<Mapping> repinned(const Services& services, Mapping mapping, const Sha256& sha256) {
  const Result<KeyRecord> upstream = services.store.catalog().read(
      versions::record_of_key, EntryKey{detached_key(services.secrets.redact(mapping.url.str()))});
  if (!upstream) return upstream.error();
  std::vector<Url>& sources = mapping.sources;
  if (sources.empty()) return mapping;
  const bool was_source = std::erase(sources, mapping.url) != 0;
  if (!upstream->entry || upstream->entry->version.sha256 == sha256) {
    sources.insert(sources.begin(), mapping.url);
  } else if (was_source) {
    sources.push_back(mapping.url);
  }
  return mapping;
}

// A mismatch probably means that upstream is halfway through publishing, unless the old versions
// did not match either.
Result<void> check_match(const Services& services, const std::vector<Move>& moves) {
  if (moves.size() < 2 || std::ranges::none_of(moves, &Move::is_change)) return {};
  std::vector<Version> before;
  std::vector<Version> after;
  for (const Move& move : moves) {
    const std::string& key = move.after.url.str();
    after.push_back(
        {.key = key, .sha256 = move.after.sha256.value_or(Sha256()), .size = move.size});
    const auto row = services.store.catalog().read(
        blob_rows::find, Sha256::from_hex(move.previous).value_or(Sha256()));
    if (!row) return row.error();
    if (const std::optional<blob_rows::Row>& old = *row)
      before.push_back({.key = key, .sha256 = old->sha256, .size = old->size});
  }
  const std::optional<Mismatch> mismatch = find_mismatch(services.store, after);
  if (!mismatch || find_mismatch(services.store, before)) return {};
  return Error{Errc::unprocessable, mismatch->detail,
               "accept them once upstream has published all of them"};
}

class SetPlanner {
 public:
  SetPlanner(const Services& services, const AcceptRequest& request)
      : services_(services),
        request_(request),
        key_(services.secrets.redact(request.subject.url.str())),
        members_(services, request) {}

  Task<Result<AcceptPlan>> run() {
    const Result<std::optional<Sha256>> held = co_await held_hash(services_, request_.subject);
    if (!held) co_return held.error();
    held_ = *held;
    const SetMember subject{.mapping = request_.subject, .held = held_};
    Result<void> added = co_await add_subject(subject);
    for (std::size_t at = 0; added && at < plan_.moves.size(); ++at) {
      const Mapping file = plan_.moves[at].after;
      added = co_await add_companions(file);
    }
    if (added) added = co_await services_.disk.run(check_match, services_, plan_.moves);
    if (!added) co_return added.error();
    co_return std::move(plan_);
  }

 private:
  Task<Result<void>> add_subject(const SetMember& subject) {
    if (!request_.sha256 && !request_.undoes) {
      follows_upstream_ = true;
      co_return co_await add_latest(subject);
    }
    Result<Sha256> hash = request_.sha256.value_or(Sha256());
    if (!request_.sha256)
      hash = co_await services_.disk.run(version_before, services_, key_, held_);
    if (!hash) co_return hash.error();
    target_ = *hash;
    co_return co_await add_version(subject, target_);
  }

  Task<Result<void>> add_companions(const Mapping& file) {
    const Sha256 sha256 = file.sha256.value_or(Sha256());
    const Result<std::vector<SetMember>> tied = co_await members_.tied_to(file.url, sha256);
    if (!tied) co_return tied.error();
    for (const SetMember& member : *tied) {
      const Result<void> added = co_await add_companion(member);
      if (added) continue;
      Error error = added.error();
      error.cause = fmt::format("{} has to move with it, but {}", key_of(member), error.cause);
      co_return error;
    }
    co_return Result<void>();
  }

  // The caller's choice comes first, then what the catalog has on record, then upstream.
  Task<Result<void>> add_companion(const SetMember& member) {
    if (const auto chosen = request_.companions.find(key_of(member));
        chosen != request_.companions.end()) {
      co_return co_await add_version(member, chosen->second);
    }
    if (follows_upstream_) co_return co_await add_latest(member);
    const Result<std::optional<Sha256>> recorded =
        co_await services_.disk.run(&SetPlanner::on_record, *this, member);
    if (!recorded) co_return recorded.error();
    if (const std::optional<Sha256>& hash = *recorded)
      co_return co_await add_version(member, *hash);

    const Sampling sampling{.url = request_.subject.url, .retries = false};
    const Result<Version> latest = co_await take_sample(services_, sampling);
    if (latest && latest->sha256 == target_) co_return co_await add_latest(member);
    co_return Error{
        Errc::conflict, "which of its versions belongs with these bytes is not known",
        fmt::format("check for drift again, or name one: accept --with {}=HASH", key_of(member))};
  }

  // The version that a companion had when the subject was at its target version. Blocks.
  [[nodiscard]] Result<std::optional<Sha256>> on_record(const SetMember& member) const {
    if (held_ == target_) return member.held;
    const std::string key = key_of(member);
    Catalog& catalog = services_.store.catalog();
    Result<acceptances::Pins> pins = catalog.read(acceptances::before, key_, hex_or_empty(held_));
    if (pins && hash_among(*pins, key_) != target_)
      pins = catalog.read(acceptances::alongside, key_, target_.hex());
    if (!pins) return pins.error();
    if (const std::optional<Sha256> hash = hash_among(*pins, key)) return hash;

    if (services_.fleet != nullptr) {
      const Replica& replica = services_.fleet->replica();
      const std::string batch = replica.batch_of(key_);
      if (!batch.empty() && replica.hash_before(key_, held_) == target_)
        return replica.batch_of(key) == batch ? replica.hash_before(key, member.held) : member.held;
    }
    return catalog.read([&](Database& database) {
      const std::optional<blob_refs::Place> place = blob_refs::of(database, target_, key_);
      return place ? blob_refs::contemporary(database, *place, key) : std::nullopt;
    });
  }

  Task<Result<void>> add_latest(const SetMember& member) {
    plan_.holds.push_back(services_.store.hold(detached_key(key_of(member))));
    const Sampling sampling{.url = member.upstream(),
                            .trusts_validators = request_.is_dry_run,
                            .accept = member.mapping.accept};
    const Result<Version> latest = co_await take_sample(services_, sampling);
    if (!latest && !member.is_required && means_gone(latest.error())) co_return Result<void>();
    if (!latest) co_return as_rejection(latest.error());
    const Result<Mapping> next =
        co_await services_.disk.run(&SetPlanner::mapping_for, *this, member, latest->sha256);
    if (!next) co_return next.error();
    add_move(member, *next, *latest);
    co_return Result<void>();
  }

  // If need be, fetches the version as a detached entry, from the bucket, a parent or a source.
  Task<Result<void>> add_version(const SetMember& member, const Sha256& sha256) {
    plan_.holds.push_back(services_.store.hold(blob_key(sha256)));
    const Result<Mapping> next =
        co_await services_.disk.run(&SetPlanner::mapping_for, *this, member, sha256);
    if (!next) co_return next.error();
    const std::string key = key_of(member);
    const Result<std::optional<Version>> stored =
        co_await services_.disk.run(&Store::find_readable, services_.store, sha256, key);
    if (!stored) co_return stored.error();
    if (const std::optional<Version>& version = *stored) {
      add_move(member, *next, *version);
      co_return Result<void>();
    }
    Error failure;
    for (const Url& source : next->sources_or_url()) {
      const Target detached{.url = source,
                            .key = detached_key(services_.secrets.redact(source.str())),
                            .pin = sha256};
      const Result<Entry> fetched = co_await services_.mirror.cache().ensure(detached);
      if (fetched) {
        add_move(member, *next, fetched->version);
        co_return Result<void>();
      }
      failure = fetched.error();
    }
    co_return as_rejection(failure);
  }

  // Blocks.
  [[nodiscard]] Result<Mapping> mapping_for(const SetMember& member, const Sha256& sha256) const {
    if (!member.is_mapped || member.held == sha256) return member.mapping;
    return repinned(services_, member.mapping, sha256);
  }

  void add_move(const SetMember& member, Mapping next, const Version& version) {
    next.sha256 = version.sha256;
    if (next.size) next.size = version.size;
    if (member.held != version.sha256) {
      if (!next.headers.empty() || redirect_to_pin(next.url, version.description.headers))
        next.headers = fields_to_lock(next.url, version, next.headers.has("ETag"));
      next = with_permanent_source(std::move(next), version);
    }
    std::optional<Sha256> previous = member.held;
    // The map file's pin may have been reverted while the fleet's hash stayed.
    if (previous == version.sha256 && member.is_mapped && services_.fleet != nullptr)
      previous = services_.fleet->replica().hold_on(key_of(member)).value_or(version.sha256);
    plan_.holds.push_back(services_.store.hold(key_of(member)));
    plan_.holds.push_back(services_.store.hold(blob_key(version.sha256)));
    plan_.moves.push_back(
        {.before = member.is_mapped ? std::optional(member.mapping) : std::nullopt,
         .after = std::move(next),
         .previous = hex_or_empty(previous),
         .size = version.size,
         .is_public = version.visibility == Visibility::everyone});
  }

  [[nodiscard]] std::string key_of(const SetMember& member) const {
    return services_.secrets.redact(member.mapping.url.str());
  }

  const Services& services_;
  const AcceptRequest& request_;
  const std::string key_;
  SetMembers members_;
  std::optional<Sha256> held_;
  bool follows_upstream_ = false;
  Sha256 target_;  // The subject's next hash, unless that is simply upstream's.
  AcceptPlan plan_;
};

}  // namespace

Task<Result<AcceptPlan>> plan_set(const Services& services, const AcceptRequest& request) {
  SetPlanner planner(services, request);
  co_return co_await planner.run();
}

}  // namespace mm::api
