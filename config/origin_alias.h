#pragma once

#include "common/url.h"
#include "config/settings.h"

// Translates URLs by UpstreamSettings::origin_aliases. A URL under no alias stays as it is.
namespace mm {

// Null if the origin is reached under its own name.
const OriginAlias* alias_of(std::string_view known_origin, const UpstreamSettings& settings);

// The URL to connect to.
Url real_url(const Url& url, const UpstreamSettings& settings);
// The URL by which the map and the store know it.
Url known_url(Url url, const UpstreamSettings& settings);

}  // namespace mm
