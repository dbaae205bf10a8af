#pragma once

#include "server/mirror/fill/fill_spec.h"
#include "server/mirror/fill/verifier.h"
#include "server/policy/content_sniff.h"

namespace mm {

// Reads one version of a file with the same checks as a fill, but in order and in constant memory.
// Used where there is no store to fill: by the relay, and by `get`.
class VerifiedStream {
 public:
  // Receives the bytes before they are verified. Each call may return false to pause the stream.
  class Sink {
   public:
    virtual ~Sink() = default;
    // Called with the first accepted response.
    virtual Result<bool> begin(const UpstreamResponse& answer, const Validators& validators) = 0;
    // Every byte comes once, in order, and only once the start has looked like the file.
    virtual Task<Result<bool>> write(std::uint64_t offset, std::string_view bytes) = 0;
  };

  // `hashes` is for reading from a mirror, which has already checked the content as its map
  // requires.
  enum class Checks : std::uint8_t { all, hashes };

  // `spec`, `upstream_config` and `sink` must outlive the stream.
  VerifiedStream(const FillSpec& spec, const UpstreamConfig& upstream_config, Sink& sink,
                 Checks checks = Checks::all)
      : spec_(spec), upstream_config_(upstream_config), sink_(sink), checks_(checks) {}

  // Call before run() if the sink already has the first `length` bytes, in `file`. Blocks.
  Result<void> resume_from(const File& file, std::uint64_t length, const Validators& validators);

  // One attempt at a source, continuing where the last attempt stopped. Returns true once the whole
  // file has passed, and false if the sink has stopped the stream. After an error that
  // invalidates_body(), the bytes so far are wrong, and the caller needs a new stream.
  Task<Result<bool>> run(const Source& source);

  [[nodiscard]] std::uint64_t received() const { return confirm_ ? confirm_->length : position(); }
  // Whether more than one response has contributed, so that a fresh start may do better.
  [[nodiscard]] bool is_joined() const { return is_joined_; }
  // The next three are valid only after an accepted response, or resume_from().
  [[nodiscard]] const Validators& validators() const { return *validators_; }
  [[nodiscard]] Sha256 sha256() const { return verifier_->sha256(); }
  [[nodiscard]] bool has_expected_hash() const {
    return verifier_->has_expectation() && verifier_->check("").has_value();
  }

 private:
  enum class Next : std::uint8_t { read_on, ask_again, stop, passed };

  // The bytes that a new response from byte 0 must repeat before it may add any.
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
