#pragma once

#include <map>
#include <span>

#include "config/import/python_tokens.h"

namespace mm::python {

// A name whose value could not be read is an error only where it is used.
using Constants = std::map<std::string, Result<std::string>, std::less<>>;

// Works out string expressions without running anything: literals, f-strings, constants, `+`,
// parentheses, and urllib's quote() and quote_plus().
class StringReader {
 public:
  StringReader(std::span<const Token> tokens, const Constants& constants, int depth = 0)
      : tokens_(tokens), constants_(constants), depth_(depth) {}

  Result<std::string> expression();
  // An expression with nothing after it.
  Result<std::string> whole();
  // Takes the next token if it is that name or symbol.
  bool take(std::string_view word);
  Result<void> expect(std::string_view word);
  [[nodiscard]] Result<void> expect_end() const;
  [[nodiscard]] std::size_t line() const;

 private:
  [[nodiscard]] bool next_is(Token::Kind kind) const;
  [[nodiscard]] Error unexpected(std::string_view wanted) const;
  Result<std::string> term();
  Result<std::string> named_value();
  Result<std::string> quoted(bool with_plus);
  [[nodiscard]] Result<std::string> literal(const Token& token) const;
  [[nodiscard]] Result<std::string> placeholder(std::string_view code, std::size_t line) const;

  std::span<const Token> tokens_;
  const Constants& constants_;
  int depth_;
  std::size_t at_ = 0;
};

}  // namespace mm::python
