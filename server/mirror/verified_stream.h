#pragma once

#include "server/mirror/order.h"
#include "server/mirror/verifier.h"
#include "server/policy/impostor.h"

namespace mm {

// Reads one version of a file from its start to its end, under the rules of a fill, but in order
// and in constant memory. It serves those who have nowhere to put a fill: the relay, and `get`.
class VerifiedStream {
 public:
  // Takes the bytes before their check. Each call may say false: it wants no more for now.
  class Sink {
   public:
    virtual ~Sink() = default;
    // With the first answer that is accepted.
    virtual Result<bool> begin(const Answer& answer, const Identity& identity) = 0;
    // Every byte comes once, in order, and only once the start has looked like the file.
    virtual Task<Result<bool>> write(std::uint64_t offset, std::string_view bytes) = 0;
  };

  // A mirror has looked at the content itself, and knows what its map allows.
  enum class Checks : std::uint8_t { all, hashes };

  // The first three must outlive it.
  VerifiedStream(const Order& order, const Uplink& uplink, Sink& sink, Checks checks = Checks::all)
      : order_(order), uplink_(uplink), sink_(sink), checks_(checks) {}

  // Before run(): the sink has the first `length` bytes already, in `file`. Blocks.
  Result<void> take_up(const File& file, std::uint64_t length, const Identity& identity);

  // One go at a source, which goes on where the last one stopped. True once the whole file has
  // passed, and false if the sink has stopped it. After an error that spoils_draft(), the bytes so
  // far are wrong, and only a new stream can help.
  Task<Result<bool>> run(const Source& source);

  [[nodiscard]] std::uint64_t received() const { return confirm_ ? confirm_->length : position(); }
  // Whether more than one answer has had a say, so that a fresh start may do better.
  [[nodiscard]] bool is_joined() const { return is_joined_; }
  // These three need an answer, or take_up().
  [[nodiscard]] const Identity& identity() const { return *identity_; }
  [[nodiscard]] Sha256 sha256() const { return verifier_->sha256(); }
  [[nodiscard]] bool has_expected_hash() const {
    return verifier_->has_expectation() && verifier_->check("").has_value();
  }

 private:
  enum class Next : std::uint8_t { read_on, ask_again, stop, passed };

  // What a new answer from the start has to repeat before it may add anything.
  struct Prefix {
    std::uint64_t length = 0;
    Sha256 sha256;
  };

  [[nodiscard]] std::uint64_t position() const { return verifier_ ? verifier_->position() : 0; }
  [[nodiscard]] bool has_own_hash() const { return order_.sha256.has_value(); }

  Task<Result<Next>> ask(const Source& source);
  Result<Next> accept_first(const Answer& answer, const Offer& offer);
  Result<Next> accept_next(ByteRange asked, const Offer& offer);
  Next distrust_ranges();
  Task<Result<Next>> read_body(Fetch& fetch, const Offer& offer);
  [[nodiscard]] bool agrees_at_seam(std::uint64_t offset, std::string_view piece) const;
  Task<Result<Next>> take(std::string_view bytes);
  void add(std::string_view bytes);
  Task<Result<Next>> deliver_start(bool is_all);
  Task<Result<Next>> end_body(const Offer& offer, std::uint64_t end, bool has_gained);
  [[nodiscard]] Result<void> check_whole() const;

  const Order& order_;
  const Uplink& uplink_;
  Sink& sink_;
  const Checks checks_;
  std::optional<Identity> identity_;
  std::optional<Verifier> verifier_;
  std::optional<Prefix> confirm_;
  Headers kept_;      // For telling a page from a file.
  std::string head_;  // The first and the last bytes so far, for the seam and the format check.
  std::string tail_;
  std::optional<std::uint64_t> unconfirmed_end_;  // Where a body without framing last stopped.
  bool is_recognised_ = false;
  bool takes_ranges_ = false;
  bool is_joined_ = false;
};

}  // namespace mm
