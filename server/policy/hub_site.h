#pragma once

#include "common/units.h"
#include "config/settings.h"
#include "server/policy/site.h"

namespace mm {

// The Hub's client refuses to fetch a larger file except through Xet, which goes round the mirror.
constexpr std::uint64_t largest_without_xet = 50'000'000'000;

const Site& hub_site();

// Between the Hub's own name and that of the server which stands for it. Other URLs stay as they
// are.
Url real_url(const Url& url, const UpstreamSettings& settings);
Url known_url(Url url, const UpstreamSettings& settings);

}  // namespace mm
