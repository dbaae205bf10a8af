#include "server/fleet/uploader.h"

#include "common/on_exit.h"
#include "server/fleet/blob_upload.h"
#include "server/fleet/collection.h"
#include "server/metrics/metrics.h"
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

bool Uploader::upload_next() {
  const Result<std::vector<upload_queue::QueuedUpload>> due =
      store_.catalog().read(upload_queue::due, wall_time());
  if (!due) return false;
  const auto next =
      std::ranges::find_if(*due, [this](const auto& each) { return take(each.sha256); });
  if (next == due->end()) return false;
  const OnExit done([&] { release(next->sha256); });

  return upload_and_count(*next).has_value();
}

Result<void> Uploader::upload_and_count(const upload_queue::QueuedUpload& queued) {
  Result<void> uploaded = upload_queued(queued);
  health_.note(uploaded);
  failures_in_a_row_ = uploaded ? 0 : failures_in_a_row_ + 1;
  uploads.add({uploaded ? "done" : "failed"});
  if (!uploaded) {
    std::ignore = store_.catalog().write(Durability::relaxed, upload_queue::postpone, queued,
                                         wall_time() + pause_after_failure);
  }
  return uploaded;
}

Result<bool> Uploader::confirm(const Sha256& sha256, std::uint64_t size) {
  const Result<std::optional<Object>> object = bucket_.head(layout::blob(sha256));
  if (!object) return object.error();
  if (*object && (*object)->size == size && !bad_blobs_.has(sha256)) return true;
  MM_TRY(store_.catalog().write(Durability::relaxed, upload_queue::mark_not_uploaded, sha256,
                                wall_time()));
  return false;
}

Result<void> Uploader::upload_now(std::int64_t version_id) {
  const Result<std::optional<Version>> found = store_.catalog().read(versions::with_id, version_id);
  if (!found) return found.error();
  if (!*found) return left_the_store();
  const Version& version = **found;
  wait_and_take(version.sha256);
  const OnExit done([&] { release(version.sha256); });

  // The version may be queued again during its upload, or turn out to be gone from the bucket.
  for (int round = 0; round < max_rounds; ++round) {
    const Result<std::optional<upload_queue::QueuedUpload>> queued =
        store_.catalog().read(upload_queue::find, version_id);
    if (!queued) return queued.error();
    if (*queued) {
      MM_TRY(upload_and_count(**queued));
      continue;
    }
    const Result<bool> is_there = confirm(version.sha256, version.size);
    if (!is_there) return is_there.error();
    if (*is_there) return {};
  }
  return left_the_store();
}

Result<void> Uploader::upload_bytes(const Sha256& sha256) {
  wait_and_take(sha256);
  const OnExit done([&] { release(sha256); });
  std::error_code absent;
  const Result<BlobLocation> blob =
      place_blob(sha256, fs::file_size(store_.blobs().path_of(sha256), absent));
  if (!blob) return blob.error();
  if (*blob == BlobLocation::there) return {};
  return left_the_store();
}

Result<void> Uploader::upload_queued(const upload_queue::QueuedUpload& queued) {
  Catalog& catalog = store_.catalog();
  Result<std::optional<upload_queue::UploadItem>> found =
      catalog.read(upload_queue::upload_item_of, queued);
  if (!found) return found.error();
  if (!*found) return {};
  upload_queue::UploadItem& upload_item = **found;
  const Version& version = upload_item.entry.version;
  upload_item.is_kept = upload_item.is_kept || store_.is_mapped(version.key) ||
                        store_.is_mapped(blob_key(version.sha256));

  const Result<BlobLocation> blob = upload_item.is_current || upload_item.is_kept
                                        ? place_blob(version.sha256, version.size)
                                        : BlobLocation::nowhere;
  if (!blob) return blob.error();
  if (*blob == BlobLocation::nowhere) {
    MM_TRY(abandon_upload(bucket_, store_, version.sha256));
    return catalog.write(Durability::relaxed, upload_queue::drop, queued);
  }
  MM_TRY(add_to_url_record(bucket_, upload_item));

  // A collection that starts now sees the record. An earlier one may not have, so it must have
  // ended and left the blob in place before the local copy may be evicted.
  MM_TRY(check_no_collection(bucket_));
  const Result<std::optional<Object>> object = bucket_.head(layout::blob(version.sha256));
  if (!object) return object.error();
  return *object ? catalog.write(Durability::relaxed, upload_queue::finish, queued)
                 : Result<void>();
}

Result<Uploader::BlobLocation> Uploader::place_blob(const Sha256& sha256, std::uint64_t size) {
  const Result<std::optional<Object>> object = bucket_.head(layout::blob(sha256));
  if (!object) return object.error();
  if (*object && (*object)->size == size && !bad_blobs_.has(sha256)) {
    // Otherwise the record could name a blob that a collection is about to remove.
    MM_TRY(check_no_collection(bucket_));
    MM_TRY(abandon_upload(bucket_, store_, sha256));
    return BlobLocation::there;
  }
  const Result<std::optional<Blob>> blob = store_.blobs().open(sha256);
  if (!blob) return blob.error();
  if (!*blob) return BlobLocation::nowhere;
  // An uploaded part shows recovery, unless uploads keep failing after their parts.
  const auto on_part = [this] {
    if (failures_in_a_row_ <= failures_forgiven) health_.note({});
  };
  MM_TRY(upload_blob(bucket_, store_, sha256, **blob, on_part));
  bad_blobs_.remove(sha256);
  return BlobLocation::there;
}

}  // namespace mm
