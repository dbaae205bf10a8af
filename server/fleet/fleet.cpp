#include "server/fleet/fleet.h"

#include <spdlog/spdlog.h>

#include "server/fleet/audit.h"

namespace mm {
namespace {

constexpr Duration poll_interval = 1s;
// There may be thousands of read-only nodes, and S3 serves 5,500 reads a second of one name.
constexpr Duration poll_interval_of_readers = 3s;
// How often read-only nodes compare the hashes that they learned locally with the fleet's.
constexpr Duration claim_interval_of_readers = 1min;

constexpr Duration queue_interval = 100ms;
constexpr int parallel_uploads = 4;
constexpr Duration timeout_for_failures = 5s;

}  // namespace

Fleet::Fleet(Bucket& bucket, Store& store, NodeKeys node_keys, const Secrets& secrets, LiveMap& map,
             CaStorage* ca)
    : bucket_(bucket),
      store_(store),
      node_keys_(std::move(node_keys)),
      secrets_(secrets),
      replica_(bucket, store, secrets, map, bad_blobs_),
      claims_(bucket, store, secrets, map, replica_),
      bucket_tier_(bucket, store, secrets, replica_, claims_, health_, bad_blobs_, workers_),
      uploader_(bucket, store, bad_blobs_),
      ca_(ca != nullptr && !bucket.is_read_only()
              ? std::make_unique<SharedCa>(bucket, replica_.ledger(), *ca)
              : nullptr) {}

Result<void> Fleet::open(const Result<JoinResult>& joined) {
  const Result<std::optional<membership::FleetId>> fleet_id =
      store_.catalog().read(membership::find);
  if (!fleet_id) return fleet_id.error();
  Result<void> connected = connect(joined);
  const bool is_member = *fleet_id && (*fleet_id)->location == bucket_.name();
  if (!connected && !(is_outage(connected.error()) && (is_member || bucket_.is_read_only())))
    return connected;
  health_.note(connected);
  return {};
}

Result<void> Fleet::connect(const Result<JoinResult>& joined) {
  if (!joined) return joined.error();
  if (joined->secret != node_keys_.secret)
    return Error{Errc::bucket, bucket_.name() + " now belongs to another fleet",
                 "restart this node to join it", 200};
  MM_TRY(store_.catalog().write(Durability::full, membership::join,
                                membership::FleetId{joined->fleet, bucket_.name()}, wall_time()));
  MM_TRY(store_.catalog().write(Durability::relaxed, upload_queue::make_all_due, wall_time()));
  MM_TRY(keep_fleet_key(store_, node_keys_, joined->fleet_key));
  MM_TRY(replica_.resume(joined->fleet, joined->is_secret_shared));
  if (ca_) ca_->set_fleet_key(joined->fleet_key);
  if (ca_) MM_TRY(ca_->follow());
  if (joined->fleet.empty())
    spdlog::warn("{} has never been used by a mirror, so it has no files or pins; check --bucket",
                 bucket_.name());
  // A job may end before the periodic task first runs.
  if (bucket_.is_read_only()) settling_.note(claims_.settle());
  is_connected_ = true;
  return {};
}

void Fleet::start() {
  periodic_tasks_.emplace_back(
      bucket_.is_read_only() ? poll_interval_of_readers : poll_interval,
      [this](const std::stop_token& /*stop*/) {
        health_.note(is_connected_ ? poll() : connect(join_fleet(bucket_, node_keys_)));
      });
  if (bucket_.is_read_only()) {
    periodic_tasks_.emplace_back(claim_interval_of_readers,
                                 [this](const std::stop_token& /*stop*/) {
                                   if (health_.state()) settling_.note(claims_.settle());
                                 });
    return;
  }

  periodic_tasks_.emplace_back(queue_interval, [this](const std::stop_token& stop) {
    if (!health_.state()) return;
    settling_.note(claims_.settle());
    if (!settling_.state()) sleep_unless_stopped(stop, now() + poll_interval);
  });
  for (int count = 0; count < parallel_uploads; ++count) {
    periodic_tasks_.emplace_back(queue_interval, [this](const std::stop_token& stop) {
      while (!stop.stop_requested() && health_.state() && uploader_.upload_next()) {
      }
    });
  }
}

void Fleet::finish_uploads(Instant deadline) {
  for (Instant last_well = now();; std::this_thread::sleep_for(20ms)) {
    const Result<Status> state = status();
    if (!state || state->waiting == 0) return;
    if (state->bucket && state->uploads) last_well = now();
    if (now() < std::min(deadline, last_well + timeout_for_failures)) continue;
    spdlog::warn(
        "{} upload(s) have not reached the bucket, and go on when this data folder is next used "
        "with it",
        state->waiting);
    return;
  }
}

void Fleet::stop() {
  for (Health* health : {&health_, &settling_}) health->mute();
  uploader_.mute();
  bucket_.cancel();
  periodic_tasks_.clear();
  workers_.stop();
}

Result<Fleet::Status> Fleet::status() {
  Status status{health_.state(), settling_.state()};
  if (bucket_.is_read_only()) return status;
  MM_TRY(store_.catalog().read([&](Database& database) {
    status.waiting = upload_queue::waiting(database);
    // The uploader's last failure is irrelevant once the queue is empty.
    if (status.waiting != 0 && status.uploads) status.uploads = uploader_.state();
  }));
  const Result<std::size_t> unsettled = claims_.waiting();
  if (!unsettled) return unsettled.error();
  status.waiting += *unsettled;
  return status;
}

Result<void> Fleet::poll() {
  MM_TRY(replica_.ledger().catch_up());
  return ca_ ? ca_->follow() : Result<void>();
}

Result<void> Fleet::catch_up() {
  MM_TRY(health_.state());
  Result<void> polled = poll();
  if (!polled) health_.note(polled);
  return polled;
}

Result<void> Fleet::prepare_change() {
  if (bucket_.is_read_only()) return read_only_error();
  if (!is_connected_) return health_.state();
  // Poll even an unhealthy bucket, since it may just have recovered.
  Result<void> polled = poll();
  health_.note(polled);
  return polled;
}

Result<std::size_t> Fleet::audit() {
  MM_TRY(prepare_change());
  return mm::audit(bucket_, store_, replica_);
}

Result<void> Fleet::claim(const std::string& key, const Sha256& sha256) {
  Result<void> claimed = health_.state();
  if (claimed) claimed = claims_.claim(key, sha256);
  if (!claimed && claimed.error().code == Errc::bucket) return unclaimable(claimed.error());
  return claimed;
}

Result<void> Fleet::upload_files_of(const Mapping& mapping) {
  const std::string key = secrets_.redact(mapping.url.str());
  const Result<std::vector<std::int64_t>> versions =
      mapping.snapshot
          ? store_.catalog().read(upload_queue::current_of_commit, mapping.snapshot->commit)
          : store_.catalog().read(upload_queue::current_of_key, key);
  if (!versions) return versions.error();
  for (const std::int64_t version : *versions) MM_TRY(uploader_.upload_now(version));
  return {};
}

Result<bool> Fleet::has_copy(const Sha256& sha256, std::uint64_t size) {
  MM_TRY(health_.state());
  Result<bool> is_there = uploader_.confirm(sha256, size);
  if (!is_there && is_outage(is_there.error())) health_.note(is_there.error());
  return is_there;
}

}  // namespace mm
