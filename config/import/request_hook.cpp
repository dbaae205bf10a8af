#include <algorithm>

#include "config/import/listing.h"
#include "config/import/python_strings.h"

namespace mm {
namespace {

using python::error_at;
using python::Statement;
using python::StringReader;
using python::Token;
using Tokens = std::span<const Token>;

constexpr std::string_view map_name = "URL_MAP";

// The place of the "=" in `NAME = …` or `NAME: type = …`, or 0.
std::size_t assignment_in(Tokens tokens) {
  if (tokens.size() < 3 || tokens[0].kind != Token::Kind::name) return 0;
  if (!tokens[1].is("=") && !tokens[1].is(":")) return 0;
  const auto equals =
      std::ranges::find_if(tokens, [](const Token& token) { return token.is("="); });
  return equals == tokens.end() || equals + 1 == tokens.end() ? 0 : equals - tokens.begin();
}

// Whether what follows the map's name alters the map, rather than reads it.
bool alters(Tokens after) {
  if (after.size() < 2) return false;
  if (after[0].is("[")) {
    const auto assigns = [](const Token& a, const Token& b) {
      return a.is("]") && (b.is("=") || b.is("+="));
    };
    return std::ranges::adjacent_find(after, assigns) != after.end();
  }
  const auto is_called = [&](std::string_view method) {
    return after[0].is(".") && after[1].is(method);
  };
  return after[0].is("=") || after[0].is("|=") ||
         std::ranges::any_of(std::array{"update", "setdefault", "pop", "popitem", "clear"},
                             is_called);
}

class HookReader {
 public:
  explicit HookReader(std::string_view base) : has_own_base_(base.empty()) {
    if (!base.empty()) constants_.emplace("BASE", std::string(base));
  }

  Result<void> read(const Statement& statement) {
    const Tokens tokens = statement.tokens;
    const std::size_t equals = assignment_in(tokens);
    if (!statement.is_indented && tokens[0].is(map_name) &&
        (equals != 0 || alters(tokens.subspan(1)))) {
      return read_change(tokens, equals);
    }
    if (equals != 0 || (tokens.size() > 2 && tokens[1].is("+="))) note_constant(statement, equals);
    for (std::size_t at = 0; at < tokens.size(); ++at) {
      if (tokens[at].is(map_name) && (tokens[0].is("del") || alters(tokens.subspan(at + 1)))) {
        return error_at(tokens[at].line, "URL_MAP is changed by code that would have to be run",
                        "put those entries into the dictionary itself");
      }
    }
    return {};
  }

  Result<Listing> finish() {
    if (!has_map_) {
      return Error{Errc::invalid, "it assigns no URL_MAP",
                   "give a file with URL_MAP = {…} at its top level"};
    }
    if (const auto base = constants_.find("BASE"); base != constants_.end() && base->second) {
      listing_.base = *base->second;
    }
    return std::move(listing_);
  }

 private:
  void note_constant(const Statement& statement, std::size_t equals) {
    const Token& name = statement.tokens[0];
    if (name.is("BASE") && !has_own_base_) return;
    Result<std::string> value =
        error_at(name.line, name.value + " depends on code that would have to be run",
                 "give it one value, at the top level");
    if (!statement.is_indented && equals != 0) {
      value = StringReader(Tokens(statement.tokens).subspan(equals + 1), constants_).whole();
    }
    constants_.insert_or_assign(name.value, std::move(value));
  }

  Result<void> read_change(Tokens tokens, std::size_t equals) {
    StringReader reader(tokens.subspan(equals + 1), constants_);
    has_map_ = true;
    if (equals != 0) listing_.items.clear();
    if (equals != 0 || reader.take("|=")) {
      MM_TRY(read_dictionary(reader));
    } else if (reader.take("[")) {
      MM_TRY(read_entry(reader, {"]", "="}));
    } else {
      for (const std::string_view word : {".", "update", "("}) MM_TRY(reader.expect(word));
      MM_TRY(read_dictionary(reader));
      reader.take(",");
      MM_TRY(reader.expect(")"));
    }
    return reader.expect_end();
  }

  Result<void> read_dictionary(StringReader& reader) {
    MM_TRY(reader.expect("{"));
    while (!reader.take("}")) {
      MM_TRY(read_entry(reader, {":"}));
      if (reader.take("}")) break;
      MM_TRY(reader.expect(","));
    }
    return {};
  }

  Result<void> read_entry(StringReader& reader, std::initializer_list<std::string_view> between) {
    const std::size_t line = reader.line();
    const Result<std::string> url = reader.expression();
    if (!url) return url.error();
    for (const std::string_view word : between) MM_TRY(reader.expect(word));
    const Result<std::string> source = reader.expression();
    if (!source) return source.error();
    if (source->empty()) return error_at(line, "the replacement URL is empty", "give one");
    listing_.items.push_back({line, *url, *source});
    return {};
  }

  python::Constants constants_;
  Listing listing_{.last_wins = true};
  bool has_own_base_;
  bool has_map_ = false;
};

}  // namespace

Result<Listing> read_request_hook(std::string_view source, std::string_view base) {
  const Result<std::vector<Statement>> statements = python::statements_in(source);
  if (!statements) return statements.error();
  HookReader reader(base);
  for (const Statement& statement : *statements) MM_TRY(reader.read(statement));
  return reader.finish();
}

}  // namespace mm
