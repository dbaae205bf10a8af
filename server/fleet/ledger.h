#pragma once

#include "server/fleet/layout.h"
#include "server/store/membership.h"

namespace mm {

// The named values that every node must know of: a numbered series of changes, of which each is
// created by a conditional write. So the bucket puts them in one order, and a node learns of the
// next by asking for it. Every call but value() and values() blocks.
class Ledger {
 public:
  using Values = std::map<std::string, std::string>;  // As JSON. Among changes, empty removes.
  // Puts changes in force, and stores them. The values are still those of before.
  using Apply = std::function<Result<void>(const membership::LedgerCopy& changes)>;

  Ledger(Bucket& bucket, Apply apply) : bucket_(bucket), apply_(std::move(apply)) {}

  // Goes on from a stored copy to the end, by way of the snapshot if that is ahead.
  // With the id of a fleet, it keeps checking that the bucket is that fleet's.
  Result<void> resume(membership::LedgerCopy copy, std::string fleet);
  Result<void> catch_up();
  // Appends the changes, if any, that `decide` makes once all before them are in force. They are
  // in force on return. It may be asked several times.
  Result<void> append(const std::function<Result<Values>()>& decide);

  // Null if there is none.
  [[nodiscard]] layout::Json value(const std::string& name) const;
  [[nodiscard]] Values values() const;

 private:
  Result<void> check_identity();
  Result<void> read_to_end();
  Result<void> advance(const membership::LedgerCopy& changes);

  Bucket& bucket_;
  const Apply apply_;
  std::mutex turn_;           // Held while the bucket is being asked.
  mutable std::mutex mutex_;  // Changing the copy takes both.
  membership::LedgerCopy copy_;
  std::string fleet_;
  Instant identity_due_;
};

}  // namespace mm
