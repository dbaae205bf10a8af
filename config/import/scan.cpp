#include "config/import/scan.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "common/text.h"
#include "config/recording.h"

namespace mm {
namespace {

constexpr std::string_view url_enders = " \t\r\n\"'`<>\\|^]";

// Takes a URL off the start of the text.
std::string take_url(std::string_view& text) {
  std::string url;
  while (url.size() <= max_url_length) {
    const std::size_t end = std::min({text.substr(0, max_url_length + 1).find_first_of(url_enders),
                                      text.size(), max_url_length + 1});
    url += text.substr(0, end);
    text.remove_prefix(end);
    if (!text.starts_with('"') && !text.starts_with('\'')) break;
    const std::size_t next = text.find_first_not_of(" \t\r\n\\+", 1);
    if (next == npos || text[next] != text.front()) break;
    // A shell's next word, or the next URL of a list, is no continuation.
    const bool is_joined = text.substr(0, next).find_first_of("\n+") != npos;
    if (!is_joined || text.substr(next + 1).starts_with("http") || Url::parse(url).has_error() ||
        has_model_name(*Url::parse(url))) {
      break;
    }
    text.remove_prefix(next + 1);
  }
  return url;
}

// Less the punctuation of the sentence, the Markdown link or the call around it.
std::string_view without_surroundings(std::string_view url) {
  int depth = 0;
  for (std::size_t at = 0; at < url.size(); ++at) {
    depth += static_cast<int>(url[at] == '(' || url[at] == '{');
    depth -= static_cast<int>(url[at] == ')' || url[at] == '}');
    if (depth < 0) url = url.substr(0, at);
  }
  return trim(url, ".,;:!?*_");
}

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](auto part) { return text.find(part) != npos; });
}

bool looks_like_model(const Url& url) {
  static const UrlMap homes = default_url_map();
  const std::string place = lower(cut(url.str(), '?').first) + "?";
  if (has_model_name(url)) return true;
  if (has_any(place, {"/?", ".md?", ".html?", ".py?", ".sh?", ".ipynb?"})) return false;
  const bool is_pack =
      has_any(place, {".tgz?", ".tar?", ".tar.gz?", ".tar.xz?", ".tar.bz2?", ".zip?", ".xml?"});
  return homes.rule_for(url) != nullptr ||
         (is_pack && has_any(place, {"model", "weight", "zoo", "checkpoint", "pretrained",
                                     "dataset", "net_", "net-", "net."}));
}

}  // namespace

std::vector<Mention> model_urls_in(std::string_view text) {
  std::vector<Mention> mentions;
  std::size_t line = 1;
  std::size_t counted = 0;
  for (std::size_t at = text.find("http"); at != npos; at = text.find("http", at)) {
    std::string_view rest = text.substr(at);
    if (!rest.starts_with("http://") && !rest.starts_with("https://")) {
      ++at;
      continue;
    }
    line += std::ranges::count(text.substr(counted, at - counted), '\n');
    counted = at;
    const std::string written = boost::replace_all_copy(take_url(rest), "&amp;", "&");
    const std::string_view candidate = without_surroundings(written);
    at += std::min(candidate.size(), text.size() - rest.size() - at);
    const Result<Url> url = Url::parse(candidate);
    if (url && !has_any(candidate, {"{", "$", "%s", "*", "..."}) && looks_like_model(*url)) {
      mentions.push_back({*url, line});
    }
  }
  return mentions;
}

}  // namespace mm
