#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mm {

// What each wildcard matched, from left to right.
using Captures = std::vector<std::string_view>;

// Text with wildcards: `*` stops at a separator and `**` does not. Each takes as little as it can.
// Where the separator is a slash, "/**/" also matches a single one.
class Glob {
 public:
  Glob() = default;
  Glob(std::string_view pattern, char separator);

  // Allocates only to append to `captures`, which mean nothing after a mismatch.
  [[nodiscard]] bool matches(std::string_view text, Captures* captures = nullptr) const;

  [[nodiscard]] std::size_t wildcards() const { return steps_.size(); }

 private:
  // A wildcard, and the literal text up to the next one.
  struct Step {
    bool crosses_separators = false;
    bool may_share_slash = false;
    std::string literal;
  };
  class Matcher;

  std::string prefix_;
  std::vector<Step> steps_;
  char separator_ = '/';
};

}  // namespace mm
