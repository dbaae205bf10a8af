#pragma once

#include "server/mirror/fill/in_flight_body.h"
#include "server/mirror/serve/request_context.h"
#include "server/policy/resumption.h"

namespace mm {

// Sends a file to one client while it arrives, at that client's pace.
class InFlightReader {
 public:
  InFlightReader(RequestContext& context, InFlightBody& in_flight, Visibility visibility,
                 bool verify_first)
      : context_(context),
        in_flight_(in_flight),
        visibility_(visibility),
        verify_first_(verify_first) {}

  // Returns false if the in-flight body failed before anything was sent, so that the caller may try
  // another body. Returns an error if it failed later.
  Task<Result<bool>> send();

 private:
  template <class Condition>
  Task<> wait_until(Condition condition, Instant deadline = Instant::max());
  Task<> wait_for_facts();
  Task<> wait_for_bytes();
  Task<> stream();

  [[nodiscard]] bool has_failed() const {
    return progress_.verdict == InFlightBody::Verdict::failed;
  }
  [[nodiscard]] bool has_passed() const {
    return progress_.verdict == InFlightBody::Verdict::passed;
  }
  [[nodiscard]] bool is_hashed() const { return !progress_.is_being_hashed; }
  [[nodiscard]] bool is_final() const { return has_passed() && is_hashed(); }
  [[nodiscard]] Selection selection() const;
  [[nodiscard]] ContentId content() const;
  [[nodiscard]] bool needs_verdict() const;
  bool take_piece();

  RequestContext& context_;
  InFlightBody& in_flight_;
  const Visibility visibility_;
  const bool verify_first_;
  InFlightBody::Progress progress_;
  ByteRange unsent_;
  ByteRange piece_;  // The start of `unsent_` that the in-flight body has released.
  bool holds_back_ = true;
  bool has_client_gone_ = false;
};

}  // namespace mm
