#pragma once

#include "server/mirror/draft.h"
#include "server/mirror/visit.h"
#include "server/policy/resumption.h"

namespace mm {

// Sends a file to one client while it arrives, at that client's pace.
class DraftReader {
 public:
  DraftReader(Visit& visit, Draft& draft, Visibility visibility, bool verify_first)
      : visit_(visit), draft_(draft), visibility_(visibility), verify_first_(verify_first) {}

  // False if the draft failed before anything was sent, so that another may take its place. An
  // error if it failed later.
  Task<Result<bool>> send();

 private:
  template <class Condition>
  Task<> wait_until(Condition condition, Instant deadline = Instant::max());
  Task<> wait_for_facts();
  Task<> wait_for_bytes();
  Task<> stream();

  [[nodiscard]] bool has_failed() const { return progress_.verdict == Draft::Verdict::failed; }
  [[nodiscard]] bool has_passed() const { return progress_.verdict == Draft::Verdict::passed; }
  [[nodiscard]] bool is_hashed() const { return !progress_.is_being_hashed; }
  [[nodiscard]] bool is_final() const { return has_passed() && is_hashed(); }
  [[nodiscard]] Selection selection() const;
  [[nodiscard]] ContentId content() const;
  [[nodiscard]] bool needs_verdict() const;
  bool take_piece();

  Visit& visit_;
  Draft& draft_;
  const Visibility visibility_;
  const bool verify_first_;
  Draft::Progress progress_;
  ByteRange unsent_;
  ByteRange piece_;  // The start of that, which the draft has released.
  bool holds_back_ = true;
  bool has_client_gone_ = false;
};

}  // namespace mm
