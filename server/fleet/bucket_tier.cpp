#include "server/fleet/bucket_tier.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "common/on_exit.h"
#include "server/fleet/url_record.h"
#include "server/mirror/fill/fill_spec.h"
#include "server/policy/query_parameters.h"
#include "server/store/blob_rows.h"
#include "server/store/detached.h"
#include "server/store/versions.h"

namespace mm {
namespace {

bool can_stand_for(const FillSpec& spec, const UrlRecord::Item& item) {
  const Version& version = item.entry.version;
  const bool is_own = item.scope == spec.entry.scope;
  if (spec.hash_policy == HashPolicy::none && is_own) return true;
  if (version.description.status != 200 || spec.size.value_or(version.size) != version.size)
    return false;
  // A copy cached before the URL was mapped counts as its first fetch, if the source matches.
  return spec.sha256 || (is_own && !item.scope.empty()) || is_from_sources(spec, version);
}

// The bucket's record for a FillSpec: under its key, or else under the URL's former key, where an
// older node wrote it. Empty if there is none. Blocks.
Result<UrlRecord> record_for(Bucket& bucket, const Secrets& secrets, const FillSpec& spec) {
  // No node uploads a URL that contains a credential.
  if (sensitivity_of_query(spec.url.str()) == Sensitivity::credential) return UrlRecord();
  Result<UrlRecord> record = read_url_record(bucket, spec.entry.key);
  const std::optional<std::string> former = secrets.former_key(spec.url.str());
  if (record && record->find(spec.sha256) == nullptr && former &&
      secrets.current_key(*former) == spec.entry.key)
    record = read_url_record(bucket, *former);
  if (!record) return record;
  for (UrlRecord::Item& item : record->items) {
    Version& version = item.entry.version;
    version.key = spec.entry.key;
    version.description.source = secrets.current_key(version.description.source);
  }
  return record;
}

}  // namespace

Error unclaimable(const Error& cause) {
  return {Errc::bucket,
          "this URL has no pin, so its hash must be agreed on in the bucket, but " + cause.cause,
          cause.remedy + ", or pin its sha256"};
}

Task<Result<bool>> BucketTier::look_up_remote(const Target& target, bool may_ask) {
  if (target.key.starts_with(detached_prefix)) co_return false;
  const std::string name =
      fmt::format("{} {} {} {} {}", target.key, target.scope, target.is_frozen(),
                  target.pin ? target.pin->hex() : "", may_ask);
  const auto own = std::make_shared<Flight>();
  const auto board = [&] {
    const std::scoped_lock lock(mutex_);
    return flights_.try_emplace(name, own).first->second;
  };
  const std::shared_ptr<Flight> flight = board();
  if (flight == own) {
    const OnExit land([&] {
      const std::scoped_lock lock(mutex_);
      flights_.erase(name);
      own->landed.notify();
    });
    own->answer = co_await workers_.run(&BucketTier::look_up, *this, target, may_ask);
  }
  while (flight->landed.epoch() == 0) co_await flight->landed.wait(0);
  co_return flight->answer.value_or(
      Error{Errc::internal, "the bucket could not be asked", "try again"});
}

Result<bool> BucketTier::look_up(const Target& target, bool may_ask) {
  Result<KeyRecord> known = store_.catalog().read(versions::record_of_key, target.entry());
  if (!known) return known.error();
  const auto went_wrong = [this](const Error& error) {
    if (is_outage(error)) health_.note(error);
    return error;
  };

  const Result<void> health = health_.state();
  if (target.is_frozen() && target.scope.empty() && !expected_hash(target, *known) && may_ask) {
    const Result<std::optional<Sha256>> claimed =
        health ? claims_.fetch_claim(target.key) : health.error();
    if (!claimed && claimed.error().code == Errc::forbidden) return claimed.error();
    if (!claimed) return unclaimable(went_wrong(claimed.error()));
    known->learned = *claimed;
  }
  if (!health) return false;
  Result<bool> is_there = has_arrived(target, *known);
  if (!is_there || *is_there || !may_ask) return is_there;

  is_there = import(target, *known);
  if (is_there) return is_there;
  if (!is_outage(went_wrong(is_there.error())))
    spdlog::warn("{}: {}", target.key, without_controls(is_there.error().message()));
  return false;
}

Result<bool> BucketTier::has_arrived(const Target& target, const KeyRecord& known) {
  if (!known.entry || !is_usable(target, known.entry->version, known.learned)) return false;
  return store_.catalog().read(upload_queue::has_arrived, known.entry->version.id);
}

Result<bool> BucketTier::import(const Target& target, const KeyRecord& known) {
  const Result<FillSpec> spec = spec_for(target, known, secrets_, "", {});
  const Result<UrlRecord> record = spec ? record_for(bucket_, secrets_, *spec) : spec.error();
  if (!record) return record.error();
  const UrlRecord::Item* const item = record->find(spec->sha256, target.scope);
  if (item == nullptr) return false;
  const Version& version = item->entry.version;
  if (!can_stand_for(*spec, *item) || is_still_bad(version.sha256)) return false;

  // A fill may have ended here while the bucket was answering.
  const Result<KeyRecord> latest = store_.catalog().read(versions::record_of_key, target.entry());
  if (!latest) return latest.error();
  if (latest->entry && (!known.entry || latest->entry->checked_at != known.entry->checked_at))
    return false;

  NewVersion new_version = spec->new_version(version.description, version.sha256, version.size);
  new_version.version.visibility = version.visibility;
  new_version.checked_at = item->entry.checked_at;
  const bool is_recorded = (item->is_kept || !target.is_frozen()) &&
                           (item->scope == target.scope || target.pin.has_value());
  MM_TRY(store_.insert_absent(new_version, is_recorded));
  return true;
}

Task<std::vector<Entry>> BucketTier::versions_of(const std::string& key) {
  std::vector<Entry> entries;
  if (!health_.state() || has_secret_query(key)) co_return entries;
  const Result<UrlRecord> record = co_await workers_.run(read_url_record, bucket_, key);
  if (!record || record->items.empty()) co_return entries;
  for (const UrlRecord::Item& item : record->items) entries.push_back(item.entry);
  if (record->replaced) {
    entries.push_back(
        {{.sha256 = *record->replaced, .size = open_end}, entries.front().checked_at});
  }
  co_return entries;
}

bool BucketTier::is_still_bad(const Sha256& sha256) {
  if (!bad_blobs_.is_in_backoff(sha256)) return false;
  const Result<std::optional<Object>> object = bucket_.head(layout::blob(sha256));
  if (object && *object) bad_blobs_.note_seen(sha256, (*object)->etag);
  return bad_blobs_.is_in_backoff(sha256);
}

std::optional<Source> BucketTier::source_of(const Sha256& sha256) {
  if (!health_.state() || bad_blobs_.is_in_backoff(sha256)) return std::nullopt;
  return bucket_.source_of(layout::blob(sha256));
}

Result<void> BucketTier::note_failure(const FillSpec& spec, const Error& error) {
  if (error.code == Errc::timeout || error.code == Errc::dns) {
    health_.note(Error{Errc::bucket, error.cause, "try again once the bucket is back"});
  }
  const Sha256 sha256 = spec.sha256.value_or(Sha256());
  if (error.code == Errc::wrong_bytes) return note_damage(spec, sha256, error);
  if (error.upstream_status != 404) {
    if (health_.state())
      spdlog::warn("the bucket has not given a file: {}", without_controls(error.cause));
    return {};
  }
  const Result<bool> was_expected = store_.catalog().write(
      Durability::relaxed, upload_queue::mark_not_uploaded, sha256, wall_time());
  if (!was_expected) return was_expected.error();
  return *was_expected ? suspect(sha256, "") : Result<void>();
}

Result<void> BucketTier::note_damage(const FillSpec& spec, const Sha256& sha256,
                                     const Error& error) {
  const Result<std::optional<Object>> found = bucket_.head(layout::blob(sha256));
  const Object object = found ? found->value_or(Object()) : Object();
  // Without a record that confirms the size, the mapping may be wrong rather than the blob.
  if (spec.goal_if<goal::Restore>() == nullptr && spec.size.value_or(object.size) != object.size)
    return {};
  spdlog::warn("{}; it will be uploaded again", error.cause);
  std::ignore = store_.note_event(EventKind::bucket_damaged, "", error.cause);
  std::ignore = store_.catalog().write(Durability::relaxed, upload_queue::mark_not_uploaded, sha256,
                                       wall_time());
  return suspect(sha256, object.etag);
}

Result<void> BucketTier::suspect(const Sha256& sha256, const std::string& etag) {
  // Otherwise the next lookup would trust the blob's record again.
  bad_blobs_.add(sha256, etag);
  return bucket_.is_read_only() ? Result<void>() : replica_.request_repair(sha256);
}

}  // namespace mm
