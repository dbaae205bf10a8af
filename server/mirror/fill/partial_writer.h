#pragma once

#include "server/mirror/fill/checkpoint.h"
#include "server/mirror/fill/fill.h"
#include "server/mirror/fill/fill_context.h"
#include "server/mirror/fill/verifier.h"
#include "server/policy/content_sniff.h"

namespace mm {

// Writes the arriving pieces of one in-flight body to a partial file, and hashes and checkpoints
// the file as it grows. Runs on a fill thread.
class PartialWriter : public std::enable_shared_from_this<PartialWriter> {
 public:
  // `start` has no extents unless the partial is being resumed.
  PartialWriter(FillContext& fill_context, std::shared_ptr<Fill> fill,
                std::shared_ptr<Partial> partial, Checkpoint start);

  void run(const Executor& executor);

  // Writes the bytes at `offset`; those before `counts_from` are not shown to readers. Returns
  // false, and keeps none of them, if they differ from bytes already written.
  Task<Result<bool>> absorb(std::uint64_t offset, std::string_view bytes,
                            std::uint64_t counts_from);

  // Continues with a response that join() has accepted.
  Result<void> continue_with(const Validators& validators);
  // From now on, only a single response read from start to end can complete the body.
  void distrust_ranges() { takes_ranges_ = false; }
  // A response that began at byte 0 has ended at `size`. False if that contradicts the body so far.
  bool end_at(std::uint64_t size);

  // True if a hash is expected and the bytes so far match it.
  Task<bool> has_expected_hash();

  // Checks the complete in-flight body, releases it to its readers and stores it.
  Task<Result<void>> conclude();
  Task<> discard(Errc why);
  // Keeps the partial file for a later fill, if it is worth resuming.
  Task<> suspend();

  [[nodiscard]] InFlightBody& in_flight() const { return *in_flight_; }
  [[nodiscard]] const Validators& validators() const { return state_.validators; }
  [[nodiscard]] const Extents& extents() const { return state_.extents; }
  [[nodiscard]] bool takes_ranges() const { return takes_ranges_; }
  [[nodiscard]] bool is_complete() const;
  // Whether more than one response has contributed to the body.
  [[nodiscard]] bool is_joined() const { return is_joined_; }
  void note_another_answer() { is_joined_ = true; }

 private:
  Result<bool> agrees(ByteRange range, std::string_view bytes) const;
  [[nodiscard]] bool contradicts_uncounted_bytes(std::uint64_t offset,
                                                 std::string_view bytes) const;
  Result<void> show_if_recognised(bool is_all);
  [[nodiscard]] bool is_hash_incidental() const;
  void hash_in_place(ByteRange range, std::string_view bytes);
  Task<> keep_hashing(std::shared_ptr<PartialWriter> self);
  Task<> keep_durable(std::shared_ptr<PartialWriter> self);
  Task<> save();
  Task<Result<void>> check_hashes();
  Task<Result<void>> check_content();
  Task<> wait_for_hash();
  Task<> stop_upkeep();

  FillContext& context_;
  const std::shared_ptr<Fill> fill_;
  const std::shared_ptr<Partial> partial_;
  Checkpoint state_;
  const std::shared_ptr<InFlightBody> in_flight_;
  Extents written_;  // The extents, and the overlap before each.
  Verifier verifier_;
  std::uint64_t hashed_ = 0;
  std::uint64_t room_;
  BodyKind content_ = BodyKind::undecided;
  std::optional<Error> failure_;  // A disk error. Nothing in the file can be trusted after it.
  bool is_joined_;
  bool takes_ranges_;
  bool has_uncounted_bytes_ = false;
  bool is_worker_hashing_ = false;
  bool read_to_end_ = false;
  bool stopping_ = false;
  int upkeep_tasks_ = 0;
  AsyncEvent upkeep_changed_;
  AsyncEvent checkpoint_due_;
};

}  // namespace mm
