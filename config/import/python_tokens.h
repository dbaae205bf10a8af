#pragma once

#include <string>
#include <vector>

#include "common/result.h"

// As much of Python's syntax as it takes to find string constants and a dictionary of them.
namespace mm::python {

struct Token {
  enum class Kind : std::uint8_t { name, text, symbol };

  Kind kind = Kind::symbol;
  std::string value;   // Of text: what is between the quotes, as it was written.
  std::string prefix;  // Of text, in lower case: "f", "r", "rb"…
  std::size_t line = 0;

  [[nodiscard]] bool is(std::string_view word) const { return kind != Kind::text && value == word; }
};

// One logical line, or what semicolons leave of it.
struct Statement {
  bool is_indented = false;
  std::vector<Token> tokens;
};

// `source` starts at `line`, and its lines end in "\n".
Result<std::vector<Statement>> statements_in(std::string_view source, std::size_t line = 1);

Error error_at(std::size_t line, std::string_view cause, std::string remedy);

}  // namespace mm::python
