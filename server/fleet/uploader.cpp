#include "server/fleet/uploader.h"

#include "common/on_exit.h"
#include "server/fleet/blob_upload.h"
#include "server/fleet/collection.h"
#include "server/monitor/metrics.h"
#include "server/store/mapped_uploads.h"
#include "server/store/versions.h"

namespace mm {
namespace {

metrics::Counters uploads("bucket_uploads_total",
                          "Attempts to put a version and its record in the bucket.", {"result"},
                          {"done", "failed"});

constexpr Duration pause_after_failure = 2s;
constexpr int failures_forgiven = 8;
constexpr int max_rounds = 8;

Error left_the_store() {
  return {Errc::no_space, "the file left the store before it was in the bucket",
          "raise --max-size"};
}

Result<void> check_no_collection(Bucket& bucket) {
  const Result<bool> is_running = is_being_collected(bucket);
  if (!is_running) return is_running.error();
  if (!*is_running) return {};
  return Error{Errc::bucket, "gc --bucket is running", "uploads are confirmed once it has ended"};
}

}  // namespace

bool Uploader::take(const Sha256& sha256) {
  const std::scoped_lock lock(mutex_);
  return taken_.insert(sha256).second;
}

void Uploader::wait_and_take(const Sha256& sha256) {
  std::unique_lock lock(mutex_);
  released_.wait(lock, [&] { return taken_.insert(sha256).second; });
}

void Uploader::release(const Sha256& sha256) {
  const std::scoped_lock lock(mutex_);
  taken_.erase(sha256);
  released_.notify_all();
}

bool Uploader::ship_next() {
  const Result<std::vector<shipments::Shipment>> due =
      store_.catalog().read(shipments::due, wall_time());
  if (!due) return false;
  const auto next =
      std::ranges::find_if(*due, [this](const auto& each) { return take(each.sha256); });
  if (next == due->end()) return false;
  const OnExit done([&] { release(next->sha256); });

  return ship_and_count(*next).has_value();
}

Result<void> Uploader::ship_and_count(const shipments::Shipment& shipment) {
  Result<void> shipped = ship(shipment);
  health_.note(shipped);
  failures_in_a_row_ = shipped ? 0 : failures_in_a_row_ + 1;
  uploads.add({shipped ? "done" : "failed"});
  if (!shipped) {
    std::ignore = store_.catalog().write(Durability::relaxed, shipments::postpone, shipment,
                                         wall_time() + pause_after_failure);
  }
  return shipped;
}

Result<bool> Uploader::confirm(const Sha256& sha256, std::uint64_t size) {
  const Result<std::optional<Object>> object = bucket_.head(layout::blob(sha256));
  if (!object) return object.error();
  if (*object && (*object)->size == size && !suspects_.has(sha256)) return true;
  MM_TRY(store_.catalog().write(Durability::relaxed, shipments::doubt, sha256, wall_time()));
  return false;
}

Result<void> Uploader::ship_now(std::int64_t version_id) {
  const Result<std::optional<Version>> found = store_.catalog().read(versions::with_id, version_id);
  if (!found) return found.error();
  if (!*found) return left_the_store();
  const Version& version = **found;
  wait_and_take(version.sha256);
  const OnExit done([&] { release(version.sha256); });

  // It may be queued again while it is on its way, or turn out to have gone from the bucket.
  for (int round = 0; round < max_rounds; ++round) {
    const Result<std::optional<shipments::Shipment>> shipment =
        store_.catalog().read(mapped_uploads::waiting, version_id);
    if (!shipment) return shipment.error();
    if (*shipment) {
      MM_TRY(ship_and_count(**shipment));
      continue;
    }
    const Result<bool> is_there = confirm(version.sha256, version.size);
    if (!is_there) return is_there.error();
    if (*is_there) return {};
  }
  return left_the_store();
}

Result<void> Uploader::ship_blob(const Sha256& sha256) {
  wait_and_take(sha256);
  const OnExit done([&] { release(sha256); });
  std::error_code absent;
  const Result<Whereabouts> blob =
      place_blob(sha256, fs::file_size(store_.blobs().path_of(sha256), absent));
  if (!blob) return blob.error();
  if (*blob == Whereabouts::there) return {};
  return left_the_store();
}

Result<void> Uploader::ship(const shipments::Shipment& shipment) {
  Catalog& catalog = store_.catalog();
  Result<std::optional<shipments::Cargo>> found = catalog.read(shipments::cargo_of, shipment);
  if (!found) return found.error();
  if (!*found) return {};
  shipments::Cargo& cargo = **found;
  const Version& version = cargo.entry.version;
  cargo.is_kept =
      cargo.is_kept || store_.is_mapped(version.key) || store_.is_mapped(blob_key(version.sha256));

  const Result<Whereabouts> blob = cargo.is_current || cargo.is_kept
                                       ? place_blob(version.sha256, version.size)
                                       : Whereabouts::nowhere;
  if (!blob) return blob.error();
  if (*blob == Whereabouts::nowhere) {
    MM_TRY(abandon_upload(bucket_, store_, version.sha256));
    return catalog.write(Durability::relaxed, shipments::drop, shipment);
  }
  MM_TRY(add_to_url_record(bucket_, cargo));

  // A collection that begins from now on sees the record. One that began earlier may not have, so
  // it must be over, and have left the blob, before our copy can go.
  MM_TRY(check_no_collection(bucket_));
  const Result<std::optional<Object>> object = bucket_.head(layout::blob(version.sha256));
  if (!object) return object.error();
  return *object ? catalog.write(Durability::relaxed, shipments::finish, shipment) : Result<void>();
}

Result<Uploader::Whereabouts> Uploader::place_blob(const Sha256& sha256, std::uint64_t size) {
  const Result<std::optional<Object>> object = bucket_.head(layout::blob(sha256));
  if (!object) return object.error();
  if (*object && (*object)->size == size && !suspects_.has(sha256)) {
    // Or its record would name a blob that may be about to go.
    MM_TRY(check_no_collection(bucket_));
    MM_TRY(abandon_upload(bucket_, store_, sha256));
    return Whereabouts::there;
  }
  const Result<std::optional<Blob>> blob = store_.blobs().open(sha256);
  if (!blob) return blob.error();
  if (!*blob) return Whereabouts::nowhere;
  // A part is a sign of recovery, unless uploads keep failing after their parts.
  const auto on_part = [this] {
    if (failures_in_a_row_ <= failures_forgiven) health_.note({});
  };
  MM_TRY(upload_blob(bucket_, store_, sha256, **blob, on_part));
  suspects_.remove(sha256);
  return Whereabouts::there;
}

}  // namespace mm
