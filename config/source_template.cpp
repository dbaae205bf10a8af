#include "config/source_template.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <optional>

#include "common/encoding.h"
#include "common/text.h"
#include "common/url_syntax.h"

namespace mm {
namespace {

enum class Place : std::uint8_t { whole_host, within_host, path, query };

struct Placeholder {
  std::size_t number = 0;
  std::string_view before;
  std::string_view after;
};

// Other braces are part of the URL.
std::optional<Placeholder> next_placeholder(std::string_view source, std::size_t from) {
  for (std::size_t at = source.find('{', from); at != npos; at = source.find('{', at + 1)) {
    const std::size_t end = source.find('}', at);
    if (end == npos) break;
    if (const auto number = parse_number(source.substr(at + 1, end - at - 1))) {
      return Placeholder{
          .number = *number, .before = source.substr(0, at), .after = source.substr(end + 1)};
    }
  }
  return std::nullopt;
}

bool ends_authority(std::string_view rest) {
  return rest.empty() || rest.starts_with('/') || rest.starts_with('?');
}

Place place_of(const Placeholder& placeholder) {
  const std::string_view past_scheme = placeholder.before.substr(placeholder.before.find("//") + 2);
  if (past_scheme.find('?') != npos) return Place::query;
  if (past_scheme.find('/') != npos) return Place::path;
  const bool alone = past_scheme.empty() && ends_authority(placeholder.after);
  return alone ? Place::whole_host : Place::within_host;
}

// "https://example.com{1}" is a forgotten slash, and would let a client pick the domain.
bool extends_host(const Placeholder& placeholder) {
  return place_of(placeholder) == Place::within_host && ends_authority(placeholder.after) &&
         std::isalnum(static_cast<unsigned char>(placeholder.before.back())) != 0;
}

std::string escaped(std::string_view capture, std::string_view delimiters) {
  std::string text;
  for (const char c : capture) {
    text += delimiters.find(c) == npos ? std::string(1, c) : percent_encode({&c, 1});
  }
  return text;
}

std::optional<std::string> fitted(std::string_view capture, Place place, bool holds_query) {
  if (place == Place::query) return escaped(capture, holds_query ? "" : "&+");
  if (place == Place::within_host && !std::ranges::all_of(capture, is_unreserved)) {
    return std::nullopt;
  }
  return escaped(capture, "?");
}

bool has_dot_segment(std::string_view url) {
  const std::string decoded = percent_decode(cut(url, '?').first);
  return std::ranges::any_of(split(decoded, '/'), [](std::string_view segment) {
    return segment == "." || segment == "..";
  });
}

Error invalid_source(std::string_view source, std::string_view problem, std::string remedy) {
  return {.code = Errc::invalid,
          .cause = fmt::format("the source {} {}", quoted_url(source), problem),
          .remedy = std::move(remedy)};
}

Error does_not_fit(std::string_view source) {
  return invalid_source(source, "would lead to another host or folder for this URL",
                        "ask for another URL, or correct the rule's match and sources");
}

}  // namespace

Result<void> check_source_template(std::string_view source, std::size_t wildcards) {
  if (!istarts_with(source, "https://") && !istarts_with(source, "http://")) {
    return invalid_source(source, "is not an HTTP URL",
                          "start it with https://, http:// or {BASE}");
  }
  if (has_dot_segment(source))
    return invalid_source(source, "has . or .. in its path", "remove them");
  for (auto next = next_placeholder(source, 0); next;
       next = next_placeholder(source, source.size() - next->after.size())) {
    if (next->number == 0 || next->number > wildcards) {
      return invalid_source(source,
                            fmt::format("uses {{{}}}, but the pattern has {} wildcard{}",
                                        next->number, wildcards, wildcards == 1 ? "" : "s"),
                            "count each * and ** from the left, starting at {1}");
    }
    if (extends_host(*next)) {
      return invalid_source(source, "would let a request choose its host",
                            fmt::format("put a / before {{{}}}", next->number));
    }
  }
  MM_TRY(fill_source_template(source, {.captures = Captures(wildcards, "1")}));
  return {};
}

Result<Url> fill_source_template(std::string_view source, const SourceValues& values) {
  source = cut(source, '#').first;
  std::string url;
  std::size_t done = 0;
  while (const std::optional<Placeholder> next = next_placeholder(source, done)) {
    if (next->number == 0 || next->number > values.captures.size()) return does_not_fit(source);
    const Place place = place_of(*next);
    const auto text = fitted(values.captures[next->number - 1], place, values.captures_hold_query);
    if (!text) return does_not_fit(source);
    url.append(next->before.substr(done)).append(*text);
    done = source.size() - next->after.size();
    // Where "/**/" matched no folder at all, "/{1}/" stands for none either.
    if (place == Place::path && text->empty() && url.ends_with('/') &&
        next->after.starts_with('/')) {
      ++done;
    }
  }
  url += source.substr(done);
  if (has_dot_segment(url)) return does_not_fit(source);
  if (!values.query.empty()) url.append(url.find('?') == npos ? "?" : "&").append(values.query);
  return Url::parse(url);
}

}  // namespace mm
