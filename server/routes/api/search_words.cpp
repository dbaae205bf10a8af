#include "server/routes/api/search_words.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/encoding.h"
#include "server/policy/secrets.h"
#include "server/policy/selector.h"
#include "server/protocols/adapters.h"
#include "server/routes/request_target.h"

namespace mm::api {
namespace {

// The URL or the hash that a URL of the mirror's own stands for. Any other URL stands for itself.
std::string behind_mirror_url(const Url& url, const EffectiveMap& map) {
  constexpr std::string_view token = "/t/";
  constexpr std::string_view by_hash = "/sha256/";
  constexpr std::string_view by_path = "/files/";
  std::string_view target = std::string_view(url.str()).substr(url.origin().size());
  if (const std::size_t end = target.find('/', token.size());
      target.starts_with(token) && end != npos)
    target.remove_prefix(end);
  if (target.starts_with(by_hash)) return std::string(target.substr(by_hash.size()));
  if (target.starts_with(by_path)) {
    const Mapping* mapping = map.find_by_path(percent_decode(target.substr(by_path.size())));
    if (mapping != nullptr) return mapping->url.str();
  }
  // A registry's own URLs start with /v2/ too.
  const std::string mirrored = target.starts_with("/v2/") ? "" : mirrored_url(target);
  return mirrored.empty() ? url.str() : mirrored;
}

std::string words_of_url(const std::string& text) {
  const Result<Url> url = Url::parse(text);
  if (!url) return text;
  // A branch's file is stored under its commit, and a secret is stored concealed.
  const std::optional<Resource> file = resource_of(*url);
  if (file && file->kind == Resource::Kind::file && !file->is_at_commit()) {
    return fmt::format("{} /{}", file->protocol->url_prefixes(*file).back(),
                       percent_encode(file->path(), "/"));
  }
  return has_secret_query(text) ? std::string(cut(url->str(), '?').first) : url->str();
}

std::string words_of_name(std::string_view word) {
  if (word.starts_with("s3://")) {
    const auto [bucket, key] = cut(word.substr(5), '/');
    return fmt::format("{} /{}", bucket, key);
  }
  if (is_revision_name(word)) {
    const Result<Resource> revision = parse_revision_name(word);
    if (!revision) return std::string(word);
    return fmt::format("{} /{}", revision->protocol->names().origin,
                       cut(revision->repository, '/').second);
  }
  // An image's name, or a URL without its scheme.
  const auto [host, rest] = cut(word, '/');
  if (rest.empty() || !Selector::parse(word)) return std::string(word);
  const auto [image, tag] = cut(rest, ':');
  return fmt::format("{} /{}{}{}", host, image, tag.empty() ? "" : "/manifests/", tag);
}

}  // namespace

std::string words_in_keys(std::string_view search, const EffectiveMap& map) {
  std::string words;
  for (const std::string_view word : split(search, ' ')) {
    const Result<Url> url = Url::parse(word);
    words += (url ? words_of_url(behind_mirror_url(*url, map)) : words_of_name(word)) + " ";
  }
  return words;
}

bool has_all_words(std::string_view text, std::string_view words) {
  if (words.empty()) return true;
  const std::string all = lower(text);
  return std::ranges::all_of(split(words, ' '),
                             [&](std::string_view word) { return all.find(lower(word)) != npos; });
}

}  // namespace mm::api
