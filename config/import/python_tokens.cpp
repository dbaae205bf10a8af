#include "config/import/python_tokens.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.h"

namespace mm::python {
namespace {

constexpr std::string_view name_characters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
constexpr std::size_t max_depth = 200;  // Python's own.

bool is_one_of(char c, std::string_view characters) {
  return characters.find(c) != std::string_view::npos;
}

class Tokenizer {
 public:
  Tokenizer(std::string_view source, std::size_t line) : rest_(source), line_(line) {}

  Result<std::vector<Statement>> run() {
    while (!rest_.empty()) MM_TRY(step());
    if (!open_lines_.empty()) {
      return error_at(open_lines_.back(), "a bracket is never closed", "close it");
    }
    end_statement(false);
    return std::move(statements_);
  }

 private:
  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    line_ += std::ranges::count(taken, '\n');
    return taken;
  }

  void end_statement(bool next_is_indented) {
    if (!current_.tokens.empty()) statements_.push_back(std::move(current_));
    current_ = {.is_indented = next_is_indented};
  }

  Result<void> step() {
    const char c = rest_.front();
    if (c == '#') {
      take(rest_.find('\n'));
    } else if (rest_.starts_with("\\\n") || rest_.starts_with("\xc2\xa0")) {
      take(2);
    } else if (open_lines_.empty() && (c == '\n' || c == ';')) {
      take(1);
      end_statement(c == ';' ? current_.is_indented
                             : !rest_.empty() && is_one_of(rest_.front(), " \t"));
    } else if (is_one_of(c, " \t\f\n")) {
      take(1);
    } else {
      return read_token();
    }
    return {};
  }

  Result<void> read_token() {
    const std::string_view word = take(rest_.find_first_not_of(name_characters));
    const bool may_be_prefix =
        word.size() <= 2 && word.find_first_not_of("bfruBFRU") == std::string_view::npos;
    if (may_be_prefix && !rest_.empty() && is_one_of(rest_.front(), "\"'")) return read_text(word);
    if (!word.empty()) {
      current_.tokens.push_back({Token::Kind::name, std::string(word), "", line_});
      return {};
    }
    const char c = rest_.front();
    if (is_one_of(c, "([{")) open_lines_.push_back(line_);
    if (open_lines_.size() > max_depth)
      return error_at(line_, "brackets nest too deep", "close some");
    if (is_one_of(c, ")]}")) {
      if (open_lines_.empty()) return error_at(line_, "a bracket closes nothing", "remove it");
      open_lines_.pop_back();
    }
    const bool ends_in_equals = is_one_of(c, "=!<>+-*/|&%") && rest_.substr(1).starts_with('=');
    current_.tokens.push_back(
        {Token::Kind::symbol, std::string(take(ends_in_equals ? 2 : 1)), "", line_});
    return {};
  }

  Result<void> read_text(std::string_view prefix) {
    const std::size_t line = line_;
    const std::string_view quote = take(rest_.starts_with(std::string(3, rest_.front())) ? 3 : 1);
    for (std::size_t at = 0; at < rest_.size(); at += rest_[at] == '\\' ? 2 : 1) {
      if (rest_[at] == '\n' && quote.size() == 1) break;
      if (!rest_.substr(at).starts_with(quote)) continue;
      current_.tokens.push_back({Token::Kind::text, std::string(take(at)), lower(prefix), line});
      take(quote.size());
      return {};
    }
    return error_at(line, "a string is never closed", "close it with a straight quote");
  }

  std::string_view rest_;
  std::size_t line_;
  std::vector<std::size_t> open_lines_;
  Statement current_;
  std::vector<Statement> statements_;
};

}  // namespace

Result<std::vector<Statement>> statements_in(std::string_view source, std::size_t line) {
  return Tokenizer(source, line).run();
}

Error error_at(std::size_t line, std::string_view cause, std::string remedy) {
  return {Errc::invalid, fmt::format("line {}: {}", line, cause), std::move(remedy)};
}

}  // namespace mm::python
