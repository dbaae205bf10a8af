#include "config/import/python_strings.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/encoding.h"
#include "common/text.h"
#include "common/url.h"

namespace mm::python {
namespace {

constexpr int max_nested_placeholders = 4;
constexpr const char* write_it_out = "write the URL with strings, constants, + and quote() only";

// Constants that double each other would otherwise fill the memory.
Result<void> append(std::string& text, const Result<std::string>& more, std::size_t line) {
  if (!more) return more.error();
  text += *more;
  if (text.size() <= max_url_length) return {};
  return error_at(line, "the string is too long for a URL", "shorten it");
}

// `text` starts at a backslash, and is moved past the escape.
Result<std::string> take_escape(std::string_view& text, std::size_t line) {
  const char c = text.size() > 1 ? text[1] : '\\';
  const bool stands_for_itself = c == '\\' || c == '\'' || c == '"';
  if (std::string_view("abfnrtvxuUN01234567").find(c) != std::string_view::npos) {
    return error_at(line, fmt::format("the escape \\{} has no place in a URL", c),
                    "write the character itself, or as %XX");
  }
  text.remove_prefix(std::min<std::size_t>(stands_for_itself || c == '\n' ? 2 : 1, text.size()));
  return c == '\n' ? "" : std::string(1, stands_for_itself ? c : '\\');
}

}  // namespace

bool StringReader::next_is(Token::Kind kind) const {
  return at_ < tokens_.size() && tokens_[at_].kind == kind;
}

bool StringReader::take(std::string_view word) {
  if (at_ == tokens_.size() || !tokens_[at_].is(word)) return false;
  ++at_;
  return true;
}

std::size_t StringReader::line() const { return tokens_[std::min(at_, tokens_.size() - 1)].line; }

Error StringReader::unexpected(std::string_view wanted) const {
  std::string found =
      at_ == tokens_.size() ? "nothing" : printable(tokens_[at_].value.substr(0, 40));
  if (next_is(Token::Kind::text)) found = "a string";
  return error_at(line(), fmt::format("found {} in place of {}", found, wanted),
                  fmt::format("look for a missing comma, and {}", write_it_out));
}

Result<void> StringReader::expect(std::string_view word) {
  if (take(word)) return {};
  return unexpected(fmt::format("\"{}\"", word));
}

Result<void> StringReader::expect_end() const {
  if (at_ == tokens_.size()) return {};
  return unexpected("the end");
}

Result<std::string> StringReader::whole() {
  Result<std::string> value = expression();
  if (value) MM_TRY(expect_end());
  return value;
}

Result<std::string> StringReader::expression() {
  std::string value;
  do {
    MM_TRY(append(value, term(), line()));
  } while (take("+"));
  return value;
}

Result<std::string> StringReader::term() {
  if (next_is(Token::Kind::name)) return named_value();
  if (take("(")) {
    Result<std::string> inner = expression();
    if (inner) MM_TRY(expect(")"));
    return inner;
  }
  if (!next_is(Token::Kind::text)) return unexpected("a string");
  std::string value;
  for (; next_is(Token::Kind::text); ++at_) MM_TRY(append(value, literal(tokens_[at_]), line()));
  return value;
}

Result<std::string> StringReader::named_value() {
  const std::size_t first_line = line();
  std::string name = tokens_[at_++].value;
  while (take(".") && next_is(Token::Kind::name)) name += "." + tokens_[at_++].value;
  if (take("(")) {
    for (const std::string module : {"", "parse.", "urllib.", "urllib.parse.", "requests.utils."}) {
      if (name == module + "quote") return quoted(false);
      if (name == module + "quote_plus") return quoted(true);
    }
    return error_at(first_line, name + "() would have to be run", write_it_out);
  }
  const auto constant = constants_.find(name);
  if (constant != constants_.end()) return constant->second;
  return error_at(first_line, name + " is not a string constant of this file", write_it_out);
}

Result<std::string> StringReader::quoted(bool with_plus) {
  Result<std::string> text = expression();
  if (!text) return text;
  Result<std::string> safe = std::string(with_plus ? "" : "/");
  if (take(",") && (at_ >= tokens_.size() || !tokens_[at_].is(")"))) {
    if (take("safe")) MM_TRY(expect("="));
    safe = expression();
    if (!safe) return safe;
    take(",");
  }
  MM_TRY(expect(")"));
  std::string escaped = percent_encode(*text, with_plus ? *safe + " " : *safe);
  if (with_plus) std::ranges::replace(escaped, ' ', '+');
  return escaped;
}

Result<std::string> StringReader::placeholder(std::string_view code, std::size_t line) const {
  const Result<std::vector<Statement>> statements = statements_in(code, line);
  if (!statements) return statements.error();
  if (statements->size() != 1 || depth_ == max_nested_placeholders) {
    return error_at(line, "an f-string's {…} cannot be read", write_it_out);
  }
  return StringReader(statements->front().tokens, constants_, depth_ + 1).whole();
}

Result<std::string> StringReader::literal(const Token& token) const {
  const bool is_raw = token.prefix.find('r') != std::string::npos;
  const bool is_format = token.prefix.find('f') != std::string::npos;
  std::string value;
  for (std::string_view rest = token.value; !rest.empty();) {
    if (rest.front() == '\\' && !is_raw) {
      MM_TRY(append(value, take_escape(rest, token.line), token.line));
    } else if (is_format && rest.front() == '{' && !rest.starts_with("{{")) {
      const auto [code, after] = cut(rest.substr(1), '}');
      if (code.size() + 1 == rest.size())
        return error_at(token.line, "a { is never closed", "close it");
      MM_TRY(append(value, placeholder(code, token.line), token.line));
      rest = after;
    } else {
      value += rest.front();
      rest.remove_prefix(is_format && (rest.starts_with("{{") || rest.starts_with("}}")) ? 2 : 1);
    }
  }
  return value;
}

}  // namespace mm::python
