#include "config/origin_alias.h"

#include <algorithm>

namespace mm {
namespace {

Url rebased(const Url& url, std::string_view from, std::string_view to) {
  const std::string_view text = url.spelling().starts_with(from) ? url.spelling() : url.str();
  if (!text.starts_with(from) || !text.substr(from.size()).starts_with('/')) return url;
  const Result<Url> moved = Url::parse(std::string(to).append(text.substr(from.size())));
  return moved ? *moved : url;
}

}  // namespace

const OriginAlias* alias_of(std::string_view known_origin, const UpstreamSettings& settings) {
  const auto found = std::ranges::find(settings.origin_aliases, known_origin, &OriginAlias::known);
  return found == settings.origin_aliases.end() ? nullptr : &*found;
}

Url real_url(const Url& url, const UpstreamSettings& settings) {
  const OriginAlias* alias = alias_of(url.origin(), settings);
  return alias != nullptr ? rebased(url, alias->known, alias->real) : url;
}

Url known_url(Url url, const UpstreamSettings& settings) {
  for (const OriginAlias& alias : settings.origin_aliases)
    url = rebased(url, alias.real, alias.known);
  return url;
}

}  // namespace mm
