// The input is a pattern and, after a line feed, a URL.

#include "common/text.h"
#include "config/pattern.h"
#include "tests/fuzz/property.h"

namespace mm::fuzz {
namespace {

// The rules of Glob, done the slow and obvious way.
bool plainly_matches(std::string_view pattern, std::string_view text) {
  if (pattern.empty()) return text.empty();
  if (pattern.front() != '*') {
    return text.starts_with(pattern.front()) && plainly_matches(pattern.substr(1), text.substr(1));
  }
  const bool crosses = pattern.starts_with("**");
  if (plainly_matches(pattern.substr(crosses ? 2 : 1), text)) return true;
  return !text.empty() && (crosses || text.front() != '.') &&
         plainly_matches(pattern, text.substr(1));
}

// Over a small alphabet, so that matches are common.
std::string reduced(std::string_view bytes, std::string_view alphabet, std::size_t length) {
  std::string text;
  for (const char byte : bytes.substr(bytes.size() - std::min(bytes.size(), length))) {
    text += alphabet[static_cast<std::uint8_t>(byte) % alphabet.size()];
  }
  return text;
}

void check_glob(std::string_view left, std::string_view right) {
  const std::string pattern = reduced(left, "ab.**", 7);
  const std::string text = reduced(right, "ab.", 9);
  if (pattern.find("***") != std::string::npos) return;
  require(Glob(pattern, '.').matches(text) == plainly_matches(pattern, text),
          "a glob matches what its rules say");
}

void check_match(const Pattern& pattern, const Url& url) {
  const std::optional<Captures> captures = pattern.captures(url);
  require(captures.has_value() == pattern.matches(url), "capturing does not change the answer");
  if (!captures) return;
  ++accepted;
  require(captures->size() == pattern.wildcards(), "each wildcard captures");
  require(pattern.reaches(url.host(), url.port()), "a host that has a match is intercepted");
  for (const std::string_view capture : *captures) {
    require(url.str().find(capture) != std::string::npos || parse_number(capture) == url.port(),
            "a capture is part of the URL");
  }
}

}  // namespace
}  // namespace mm::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace mm;
  const auto [left, right] = cut(fuzz::text_of(data, size), '\n');
  fuzz::check_glob(left, right);
  const Result<Pattern> pattern = Pattern::parse(left);
  if (!pattern) fuzz::require_helpful(pattern.error());
  const Result<Url> url = Url::parse(right);
  if (!url) return 0;
  if (pattern) fuzz::check_match(*pattern, *url);
  if (const Result<Pattern> itself = Pattern::parse(url->str());
      itself && itself->wildcards() == 0) {
    fuzz::require(itself->matches(*url), "a URL is a pattern for itself");
  }
  return 0;
}
