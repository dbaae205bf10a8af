#pragma once

#include "server/fleet/layout.h"
#include "server/store/membership.h"

namespace mm {

// Named values that every node must know, stored as a numbered log of changes. Each entry is
// created by a conditional write, so all nodes see one order, and a node polls for the next number.
// Every call but value() and values() blocks.
class Ledger {
 public:
  using Values = std::map<std::string, std::string>;  // JSON. In a change, "" removes the name.
  // Applies and stores the changes. During the call, value() still returns the old values.
  using Apply = std::function<Result<void>(const membership::LedgerCopy& changes)>;

  Ledger(Bucket& bucket, Apply apply) : bucket_(bucket), apply_(std::move(apply)) {}

  // Reads from a stored copy to the end of the log, using the snapshot if that is newer. Given a
  // `fleet` id, the ledger keeps checking that the bucket belongs to that fleet.
  Result<void> resume(membership::LedgerCopy copy, std::string fleet);
  Result<void> catch_up();
  // Catches up, then appends the changes, if any, that `decide` returns. They have been applied on
  // return. `decide` may be called several times.
  Result<void> append(const std::function<Result<Values>()>& decide);

  // Null if the name has no value.
  [[nodiscard]] layout::Json value(const std::string& name) const;
  [[nodiscard]] Values values() const;

 private:
  Result<void> check_identity();
  Result<void> read_to_end();
  Result<void> advance(const membership::LedgerCopy& changes);

  Bucket& bucket_;
  const Apply apply_;
  std::mutex turn_;           // Held during requests to the bucket.
  mutable std::mutex mutex_;  // Changing `copy_` needs both mutexes.
  membership::LedgerCopy copy_;
  std::string fleet_;
  Instant identity_due_;
};

}  // namespace mm
