#pragma once

#include "server/mirror/fill/fill_spec.h"

namespace mm {

// Hashes a file from its start, and compares the result with the expected checksum.
class Verifier {
 public:
  Verifier(const FillSpec& spec, const Validators& validators);

  void update(std::string_view bytes);
  // Hashes the file up to `end`. Blocks.
  Result<void> catch_up(const File& file, std::uint64_t end);

  [[nodiscard]] std::uint64_t position() const { return position_; }
  [[nodiscard]] Sha256 sha256() const { return sha256_.sha256(); }
  [[nodiscard]] bool has_expectation() const { return expected_.has_value(); }

  // Fails, naming `source`, if a checksum is expected and the bytes so far do not match it.
  [[nodiscard]] Result<void> check(std::string_view source) const;

 private:
  std::optional<Checksum> expected_;
  std::string_view authority_;  // For messages: where the expected checksum came from.
  std::string_view remedy_;
  Hasher sha256_{Algorithm::sha256};
  std::optional<Hasher> other_;
  std::optional<std::string>
      unsized_;  // A git id starts with the size, so these bytes wait for it.
  std::uint64_t position_ = 0;
};

}  // namespace mm
