// The input is a URL and, after a line feed, where it redirects to.

#include "common/text.h"
#include "common/url.h"
#include "tests/fuzz/property.h"

namespace mm::fuzz {
namespace {

bool is_plain(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c > ' ' && c < '\x7f' && c != '#'; });
}

void check(const Url& url) {
  require(is_plain(url.str()) && is_plain(url.spelling()), "a URL is safe in a request line");
  require(url.scheme() == "http" || url.scheme() == "https", "the scheme is ours");
  require(url.authority().find_first_of("@/\\?") == std::string_view::npos && !url.host().empty(),
          "the authority is a host and a port");
  require(url.path().starts_with('/'), "there is a path");
  for (const std::string_view segment : split(url.path(), '/')) {
    require(segment != "." && segment != "..", "no dot segment is left");
  }
  for (const std::string& form : {url.str(), url.spelling()}) {
    const Result<Url> again = Url::parse(form);
    if (!again && again.error().code == Errc::url_too_long) continue;
    require(again && again->str() == url.str(), "both forms normalise to the key");
    require(again->port() == url.port(), "both forms name the same port");
  }
}

}  // namespace
}  // namespace mm::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace mm;
  const auto [text, location] = cut(fuzz::text_of(data, size), '\n');
  const Result<Url> url = Url::parse(text);
  if (!url) {
    fuzz::require_helpful(url.error());
    return 0;
  }
  ++fuzz::accepted;
  fuzz::check(*url);
  if (const Result<Url> target = url->resolve(location)) fuzz::check(*target);
  return 0;
}
