#include "server/store/scrub.h"

#include <fcntl.h>

#include <algorithm>

#include "common/periodic.h"
#include "common/rate_limiter.h"

namespace mm {
namespace {

// What opening a file and writing its row cost, in bytes of reading.
constexpr std::uint64_t cost_of_a_file = 16 * kib;

Result<void> scrub_one(Store& store, const Sha256& sha256, RateLimiter& limiter,
                       const std::stop_token& stop) {
  const std::uint64_t step = std::clamp(store.settings().scrub_rate / 10, kib, mib);
  Result<BlobScrub> blob_scrub = BlobScrub::begin(store, sha256);
  if (!blob_scrub) return blob_scrub.error();
  std::uint64_t paid = 0;
  for (; blob_scrub->advance(step); paid += step) {
    if (!sleep_unless_stopped(stop, limiter.charge(step, now()))) return {};
  }
  limiter.charge(blob_scrub->bytes_read() - paid, now());
  MM_TRY(blob_scrub->conclude(BlobScrub::Treatment::quarantine));
  return {};
}

}  // namespace

Result<BlobScrub> BlobScrub::begin(Store& store, const Sha256& sha256) {
  BlobScrub blob_scrub(store, sha256);
  Result<File> file = File::open(store.blobs().path_of(sha256));
  const Result<FileStatus> status = file ? file->status() : file.error();
  if (!status && status.error().code == Errc::busy) return status.error();
  if (status) {
    blob_scrub.was_cached_ = CachedPages(status->size).include(*file, {0, status->size});
    blob_scrub.blob_.emplace(Blob{std::move(*file), *status});
  } else {
    blob_scrub.is_unreadable_ = status.error().code != Errc::not_found;
  }
  return blob_scrub;
}

bool BlobScrub::advance(std::uint64_t limit) {
  if (!blob_) return false;
  const ByteRange range = ByteRange{position_, blob_->status.size}.first(limit);
  store_->blobs().prepare_for_read(sha256_, *blob_, range);
  is_unreadable_ = !digest_.read_to(blob_->file, range.end);
  position_ = range.end;
  if (!was_cached_) {
    // Otherwise a scrub would push the files that are in demand out of the page cache.
    ::posix_fadvise(blob_->file.fd(), static_cast<off_t>(range.begin),
                    static_cast<off_t>(range.size()), POSIX_FADV_DONTNEED);
  }
  return !is_unreadable_ && position_ < blob_->status.size;
}

Result<Damage> BlobScrub::diagnose() {
  const Result<std::optional<blob_rows::Row>> found =
      store_->catalog().read(blob_rows::find, sha256_);
  if (!found) return found.error();
  const std::optional<blob_rows::Row>& row = *found;
  if (row && row->is_stranded) return Damage::none;
  if (blob_) {
    const Result<FileStatus> status = blob_->file.status();
    if (status && !status->linked) return Damage::none;
  }
  if (is_unreadable_) return Damage::unreadable;
  if (blob_ && digest_.hasher.sha256() == sha256_) {
    store_->blobs().note_sound(sha256_, *blob_, digest_.blocks.checksums());
    return Damage::none;
  }
  if (blob_) return row && row->size != position_ ? Damage::wrong_size : Damage::wrong_hash;

  if (std::error_code ignored; fs::exists(store_->blobs().path_of(sha256_), ignored)) {
    return Damage::none;
  }
  const auto holders = store_->catalog().read(blob_rows::holders, sha256_);
  if (!holders) return holders.error();
  // A row with no version is what an interrupted commit leaves behind.
  if ((row && holders->empty()) || store_->blobs().may_be_absent(sha256_)) {
    MM_TRY(store_->catalog().write(Durability::relaxed, blob_rows::erase, sha256_));
    return Damage::none;
  }
  const auto is_current = [](const blob_rows::Holder& each) { return each.auth_scope.has_value(); };
  return row || std::ranges::any_of(*holders, is_current) ? Damage::missing : Damage::none;
}

Result<Damage> BlobScrub::conclude(Treatment treatment) {
  Blobs& blobs = store_->blobs();
  const auto held = blobs.lock();
  Result<Damage> damage = diagnose();
  if (!damage || *damage == Damage::none) return damage;

  Result<void> treated = blobs.distrust(sha256_);
  if (treatment == Treatment::quarantine) {
    const char* why = is_unreadable_ ? "cannot be read" : "no longer has that hash";
    treated = blob_ ? blobs.quarantine(sha256_, blob_->file, why) : blobs.note_missing(sha256_);
  }
  MM_TRY(store_->invalidate(sha256_));
  MM_TRY(treated);
  return damage;
}

Result<std::vector<Sha256>> files_to_scrub(Store& store, const std::string& prefix) {
  Result<std::vector<Sha256>> files = store.blobs().list(prefix);
  if (!files) return files;
  const Result<std::vector<Sha256>> expected = store.catalog().read(blob_rows::expected, prefix);
  if (!expected) return expected.error();
  std::set<Sha256> all(files->begin(), files->end());
  all.insert(expected->begin(), expected->end());
  return std::vector(all.begin(), all.end());
}

Result<void> scrub(Store& store, const std::stop_token& stop) {
  const StoreSettings& settings = store.settings();
  if (settings.scrub_rate == 0) return {};
  RateLimiter limiter(settings.scrub_rate);
  const Time cutoff = wall_time() - std::max(settings.scrub_interval, 1ms);
  Result<void> outcome;
  // Skip the files in transit, which a running commit owns.
  blob_rows::Row last{.verified_at = blob_rows::unverified};
  while (true) {
    const Result<std::vector<blob_rows::Row>> batch =
        store.catalog().read(blob_rows::due, last, std::max(cutoff, blob_rows::unverified));
    if (!batch) return batch.error();
    if (batch->empty()) return outcome;
    for (const blob_rows::Row& row : *batch) {
      // An error on one file must not stop the scrub of the others.
      const Result<void> scrubbed = scrub_one(store, row.sha256, limiter, stop);
      if (!scrubbed) outcome = scrubbed;
      if (!sleep_unless_stopped(stop, limiter.charge(cost_of_a_file, now()))) return outcome;
    }
    last = batch->back();
  }
}

}  // namespace mm
