#pragma once

#include "server/mirror/fill/fill_spec.h"
#include "server/mirror/fill/verifier.h"
#include "server/policy/content_sniff.h"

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
    virtual Result<bool> begin(const UpstreamResponse& answer, const Validators& validators) = 0;
    // Every byte comes once, in order, and only once the start has looked like the file.
    virtual Task<Result<bool>> write(std::uint64_t offset, std::string_view bytes) = 0;
  };

  // A mirror has looked at the content itself, and knows what its map allows.
  enum class Checks : std::uint8_t { all, hashes };

  // The first three must outlive it.
  VerifiedStream(const FillSpec& spec, const UpstreamConfig& upstream_config, Sink& sink,
                 Checks checks = Checks::all)
      : spec_(spec), upstream_config_(upstream_config), sink_(sink), checks_(checks) {}

  // Before run(): the sink has the first `length` bytes already, in `file`. Blocks.
  Result<void> take_up(const File& file, std::uint64_t length, const Validators& validators);

  // One go at a source, which goes on where the last one stopped. True once the whole file has
  // passed, and false if the sink has stopped it. After an error that spoils_body(), the bytes so
  // far are wrong, and only a new stream can help.
  Task<Result<bool>> run(const Source& source);

  [[nodiscard]] std::uint64_t received() const { return confirm_ ? confirm_->length : position(); }
  // Whether more than one answer has had a say, so that a fresh start may do better.
  [[nodiscard]] bool is_joined() const { return is_joined_; }
  // These three need an answer, or take_up().
  [[nodiscard]] const Validators& validators() const { return *validators_; }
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
  [[nodiscard]] bool has_own_hash() const { return spec_.sha256.has_value(); }

  Task<Result<Next>> ask(const Source& source);
  Result<Next> accept_first(const UpstreamResponse& answer, const BodyInfo& body_info);
  Result<Next> accept_next(ByteRange asked, const BodyInfo& body_info);
  Next distrust_ranges();
  Task<Result<Next>> read_body(Fetch& fetch, const BodyInfo& body_info);
  [[nodiscard]] bool agrees_at_seam(std::uint64_t offset, std::string_view piece) const;
  Task<Result<Next>> take(std::string_view bytes);
  void add(std::string_view bytes);
  Task<Result<Next>> deliver_start(bool is_all);
  Task<Result<Next>> end_body(const BodyInfo& body_info, std::uint64_t end, bool has_gained);
  [[nodiscard]] Result<void> check_whole() const;

  const FillSpec& spec_;
  const UpstreamConfig& upstream_config_;
  Sink& sink_;
  const Checks checks_;
  std::optional<Validators> validators_;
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
