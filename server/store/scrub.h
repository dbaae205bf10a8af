#pragma once

#include <stop_token>

#include "common/named_enum.h"
#include "server/store/store.h"

namespace mm {

BOOST_DEFINE_FIXED_ENUM_CLASS(Damage, std::uint8_t, none, missing, unreadable, wrong_size,
                              wrong_hash)

// Hashes one stored file, a step at a time so that it can be paced or given up. Every call blocks.
class BlobScrub {
 public:
  enum class Treatment : std::uint8_t {
    distrust,  // A damaged file stays where it is, until the next request quarantines it.
    quarantine,
  };

  static Result<BlobScrub> begin(Store& store, const Sha256& sha256);

  // Reads at most `limit` more bytes. False once there is nothing left to read.
  bool advance(std::uint64_t limit);
  // A file that has been evicted or replaced in the meantime has no damage.
  Result<Damage> conclude(Treatment treatment);

  [[nodiscard]] std::uint64_t bytes_read() const { return position_; }

 private:
  BlobScrub(Store& store, const Sha256& sha256) : store_(&store), sha256_(sha256) {}

  Result<Damage> diagnose();

  Store* store_;
  Sha256 sha256_;
  std::optional<Blob> blob_;
  BlobDigest digest_;
  std::uint64_t position_ = 0;
  bool was_cached_ = false;
  bool is_unreadable_ = false;
};

// The files under one of blob_prefixes() that are there or should be.
Result<std::vector<Sha256>> files_to_scrub(Store& store, const std::string& prefix);

// Rehashes the files that are due, no faster than the store's settings allow.
Result<void> scrub(Store& store, const std::stop_token& stop);

}  // namespace mm
