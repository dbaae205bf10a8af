#include "server/routes/api/upload.h"

#include <fmt/format.h>

#include "server/mirror/fill/fill_spec.h"
#include "server/store/versions.h"

namespace mm::api {

Result<void> Upload::begin(const std::optional<std::uint64_t>& size) {
  // Bytes that are stored already need no room, but are checked like any others.
  const Result<std::optional<Version>> stored = store_.find_readable(sha256_, "");
  if (!stored) return stored.error();
  if (*stored) {
    // Mark the bytes as just used, or the next uploads of a bundle could evict them.
    const std::vector<AccessRecord> uses = {{.version_id = (*stored)->id, .at = wall_time()}};
    return store_.catalog().write(Durability::relaxed, versions::note_accesses, uses);
  }
  const Result<std::shared_ptr<Partial>> partial = store_.partials().create("upload");
  if (!partial) return partial.error();
  partial_ = *partial;
  announced_ = size;
  if (size) MM_TRY(store_.make_room(*partial_, {0, size}));
  return {};
}

Result<void> Upload::add(const std::string& block) {
  hasher_.update(block);
  const std::uint64_t offset = std::exchange(size_, size_ + block.size());
  if (!partial_) return {};
  if (size_ > partial_->reserved) MM_TRY(store_.make_room(*partial_, {size_, announced_}));
  return store_.partials().write(*partial_, offset, block);
}

Result<void> Upload::end(const Result<void>& received) {
  Result<void> stored = received ? commit() : received;
  if (!stored && partial_) std::ignore = store_.partials().remove(partial_->name);
  return stored;
}

Result<void> Upload::commit() {
  if (hasher_.sha256() != sha256_) {
    return Error{Errc::unprocessable,
                 fmt::format("the bytes that were sent have the SHA-256 {}, not {}",
                             hasher_.sha256().hex(), sha256_.hex()),
                 "check the file and the hash"};
  }
  if (!partial_) return {};
  const ResponseMeta about{.etag = etag_of(sha256_),
                           .last_modified = std::chrono::floor<std::chrono::seconds>(wall_time()),
                           .headers = {{"Content-Type", "application/octet-stream"}},
                           .source = "upload"};
  return store_.commit(*partial_, {.version = {.key = detached_key(blob_key(sha256_)),
                                               .sha256 = sha256_,
                                               .size = size_,
                                               .description = about}});
}

}  // namespace mm::api
