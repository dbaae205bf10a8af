#include "common/json.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <vector>

#include "common/text.h"
#include "common/text_encoding.h"
#include "common/url.h"

namespace mm {
namespace {

using Json = nlohmann::json;

// Overwrites comments and trailing commas with blanks, so that every line keeps its number.
void blank_extensions(std::string& text) {
  char previous = '[';
  std::size_t comma = npos;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == ' ' || c == '\n' || c == '\r' || c == '\t') continue;
    if (c == '/' || c == '#') {
      const std::span comment(&text[at], comment_length(std::string_view(text).substr(at)));
      if (comment.empty()) return;
      std::ranges::replace_if(comment, [](char byte) { return byte != '\n'; }, ' ');
      continue;
    }
    if (c == '"') at = closing_quote(text, at);
    if ((c == '}' || c == ']') && comma != npos) text[comma] = ' ';
    comma = c == ',' && previous != '[' && previous != '{' ? at : npos;
    previous = c;
  }
}

// nlohmann's own words, less the input that it quotes.
std::string_view problem_in(std::string_view message) {
  const std::size_t dash = message.find(" - ");
  if (dash == npos) return "a number is too large";
  message.remove_prefix(dash + 3);
  return message.substr(0, message.find("; last read"));
}

Error syntax_error(std::string_view text, std::size_t offset, std::string_view problem) {
  const std::string_view before = text.substr(0, offset);
  return {
      .code = Errc::invalid,
      .cause = fmt::format("invalid JSON at line {}, column {}: {}",
                           std::ranges::count(before, '\n') + 1,
                           before.size() - (before.rfind('\n') + 1) + 1, problem),
      .remedy = "check the commas, double quotes and brackets up to there, and save it as UTF-8"};
}

// A marker explains a syntax error better than the parser can.
std::optional<Error> conflict_in(std::string_view text) {
  for (std::size_t number = 1; !text.empty(); ++number) {
    const auto [line, rest] = cut(text, '\n');
    text = rest;
    const std::string_view marker = conflict_marker_in(line);
    if (marker.empty()) continue;
    return invalid(fmt::format("line {} has the conflict marker {} of a merge", number, marker),
                   "resolve the conflict; for a URL map, run: modelmirror map merge FILE");
  }
  return std::nullopt;
}

// Takes nlohmann's SAX events. Its own builder has no depth limit, and lets the last of two equal
// keys win.
class Builder {
 public:
  explicit Builder(std::string_view text) : text_(text) {}

  Result<Json> build() && {
    open_.push_back({.value = Json::array(), .key = {}});
    if (!Json::sax_parse(text_, this)) return error_;
    return std::move(open_.front().value.front());
  }

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& /*written*/) { return add(value); }
  bool string(const std::string& value) { return add(value); }
  bool binary(const Json::binary_t& value) { return add(value); }
  bool start_object(std::size_t /*size*/) { return open(Json::object()); }
  bool start_array(std::size_t /*size*/) { return open(Json::array()); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool key(const std::string& name) {
    open_.back().key = name;
    return true;
  }

  bool parse_error(std::size_t read, const std::string& /*token*/, const Json::exception& error) {
    return fail(syntax_error(text_, read - 1, problem_in(error.what())));
  }

 private:
  struct Container {
    Json value;
    std::string key;  // Of the member being read.
  };

  bool open(Json container) {
    if (open_.size() > max_json_depth) {
      return fail({.code = Errc::invalid,
                   .cause = fmt::format("the JSON is nested more than {} deep", max_json_depth),
                   .remedy = "check that its brackets are closed"});
    }
    open_.push_back({.value = std::move(container), .key = {}});
    return true;
  }

  bool close() {
    Json container = std::move(open_.back().value);
    open_.pop_back();
    return add(std::move(container));
  }

  bool add(Json value) {
    auto& [parent, name] = open_.back();
    if (parent.is_array()) {
      parent.push_back(std::move(value));
      return true;
    }
    const auto [member, is_new] = parent.get_ref<Json::object_t&>().try_emplace(name);
    if (!is_new && member->second != value) return fail(repeated_key());
    member->second = std::move(value);
    return true;
  }

  [[nodiscard]] Error repeated_key() const {
    std::string keys;
    for (const Container& container : open_) {
      if (!container.value.is_object()) continue;
      keys += (keys.empty() ? "" : " > ") + quoted_url(container.key);
    }
    return {.code = Errc::invalid,
            .cause = fmt::format("the key {} is repeated with another value", keys),
            .remedy = "keep only one of them"};
  }

  bool fail(Error error) {
    error_ = std::move(error);
    return false;
  }

  std::string_view text_;
  std::vector<Container> open_;  // The first holds the result.
  Error error_;
};

}  // namespace

std::size_t closing_quote(std::string_view text, std::size_t opening) {
  for (std::size_t at = text.find('"', opening + 1); at != npos; at = text.find('"', at + 1)) {
    const std::size_t backslashes = at - 1 - text.find_last_not_of('\\', at - 1);
    if (backslashes % 2 == 0) return at;
  }
  return text.size();
}

std::size_t comment_length(std::string_view text) {
  if (text.starts_with('#') || text.starts_with("//")) {
    return std::min(text.find_first_of("\r\n"), text.size());
  }
  const std::size_t end = text.starts_with("/*") ? text.find("*/", 2) : npos;
  return end == npos ? 0 : end + 2;
}

std::string_view conflict_marker_in(std::string_view line) {
  constexpr std::size_t shortest = 7;
  if (line.empty() || std::string_view("<|=>").find(line.front()) == npos) return "";
  const std::string_view marker = line.substr(0, line.find_first_not_of(line.front()));
  return marker.size() < shortest ? "" : marker;
}

Result<Json> parse_strict_json(std::string_view text) { return Builder(text).build(); }

Result<Json> parse_json(std::string_view text) {
  std::string plain = as_utf8(text);
  // nlohmann takes a NUL for the end, and would ignore what follows.
  if (const std::size_t nul = plain.find('\0'); nul != npos) {
    return syntax_error(plain, nul, "a NUL byte, so this is not text in UTF-8");
  }
  blank_extensions(plain);
  if (trim(plain).empty()) {
    return Error{.code = Errc::invalid,
                 .cause = "there is no JSON in it",
                 .remedy = "write an object, such as {}"};
  }
  Result<Json> value = Builder(plain).build();
  if (!value) return conflict_in(plain).value_or(value.error());
  return value;
}

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

const nlohmann::json& member_in(const nlohmann::json& object, std::string_view name) {
  static const nlohmann::json null;
  const auto found = object.find(name);
  return found == object.end() ? null : *found;
}

std::string_view string_in(const nlohmann::json& object, std::string_view name) {
  const nlohmann::json& value = member_in(object, name);
  return value.is_string() ? std::string_view(value.get_ref<const std::string&>()) : "";
}

std::optional<std::uint64_t> count_in(const nlohmann::json& object, std::string_view name) {
  const nlohmann::json& value = member_in(object, name);
  return value.is_number_integer() ? parse_number(value.dump()) : std::nullopt;
}

nlohmann::json json_or_null(std::string_view text) {
  Result<nlohmann::json> json = parse_strict_json(text);
  return json ? std::move(*json) : nlohmann::json();
}

}  // namespace mm
