#include "server/fleet/blob_upload.h"

#include <fmt/format.h>

#include "server/fleet/layout.h"
#include "server/store/upload_queue.h"

namespace mm {
namespace {

Result<void> check(Store& store, const Sha256& sha256, const Blob& blob, const Sha256& found) {
  if (found == sha256) return {};
  MM_TRY(store.record_check(sha256, blob, found));
  return Error{Errc::wrong_bytes, fmt::format("the stored file {} is damaged", sha256.hex()),
               "ask for it again"};
}

Result<void> upload_whole(Bucket& bucket, Store& store, const Sha256& sha256, const Blob& blob) {
  std::string bytes(blob.status.size, '\0');
  MM_TRY(blob.file.read(0, bytes));
  MM_TRY(check(store, sha256, blob, Sha256::of(bytes)));
  return bucket.put(layout::blob(sha256), bytes);
}

// Returns the parts that are already uploaded.
Result<Bucket::Parts> resume_or_begin(Bucket& bucket, Store& store, const Sha256& sha256,
                                      Bucket::Upload& upload) {
  const Result<std::string> earlier = store.catalog().read(upload_queue::upload_of, sha256);
  if (!earlier) return earlier.error();
  upload.id = *earlier;
  if (!upload.id.empty()) {
    Result<std::optional<Bucket::Parts>> parts = bucket.parts_of(upload);
    if (!parts) return parts.error();
    if (*parts) return std::move(**parts);
  }
  const Result<std::string> id = bucket.begin_upload(upload.object);
  if (!id) return id.error();
  upload.id = *id;
  MM_TRY(store.catalog().write(Durability::relaxed, upload_queue::set_upload, sha256, upload.id));
  return Bucket::Parts();
}

}  // namespace

std::uint64_t part_size_for(std::uint64_t file_size) {
  return std::max(8 * mib, (file_size / 10'000 / mib + 1) * mib);
}

Result<void> upload_blob(Bucket& bucket, Store& store, const Sha256& sha256, const Blob& blob,
                         const std::function<void()>& on_part) {
  const std::uint64_t size = blob.status.size;
  const std::uint64_t part_size = part_size_for(size);
  if (size <= part_size) return upload_whole(bucket, store, sha256, blob);

  Bucket::Upload upload{.object = layout::blob(sha256)};
  Result<Bucket::Parts> parts = resume_or_begin(bucket, store, sha256, upload);
  if (!parts) return parts.error();
  Hasher hasher(Algorithm::sha256);
  std::string bytes;
  for (std::uint64_t number = 1, offset = 0; offset < size; ++number, offset += part_size) {
    bytes.resize(std::min(part_size, size - offset));
    MM_TRY(blob.file.read(offset, bytes));
    hasher.update(bytes);
    if ((*parts)[number].size == bytes.size()) continue;
    const Result<Object> part = bucket.put_part(upload, number, bytes);
    if (!part) return part.error();
    (*parts)[number] = *part;
    on_part();
  }

  Result<void> done = check(store, sha256, blob, hasher.sha256());
  if (done) done = bucket.complete(upload, *parts);
  if (done)
    return store.catalog().write(Durability::relaxed, upload_queue::set_upload, sha256,
                                 std::string());
  if (!is_outage(done.error())) std::ignore = abandon_upload(bucket, store, sha256);
  return done;
}

Result<void> abandon_upload(Bucket& bucket, Store& store, const Sha256& sha256) {
  const Result<std::string> id = store.catalog().read(upload_queue::upload_of, sha256);
  if (!id) return id.error();
  if (id->empty()) return {};
  // Forget the upload id first, since parts that may be damaged must never be resumed.
  MM_TRY(store.catalog().write(Durability::full, upload_queue::set_upload, sha256, std::string()));
  return bucket.abort({layout::blob(sha256), *id});
}

}  // namespace mm
