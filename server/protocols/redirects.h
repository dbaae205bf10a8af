#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "server/protocols/upstream_response.h"

// A short link, or a repository's former name, leads to a repository that the URL does not name.
// The file is stored with a note of that, so that the repository's ban and licence apply to it.
namespace mm {

constexpr std::string_view redirect_field = "Modelmirror-Redirected-To";

// Adds a field for each other repository that the redirects led to, here or at a parent. Other
// targets are left out, since their paths may hold secrets.
Headers with_redirects(Headers kept, const UpstreamResponse& answer);

std::vector<Url> redirects_in(const Headers& kept);

// The target that a pin of `url` must name, since its file may later come by its hash alone. A
// repository's former name needs none, as the host still answers for it.
std::optional<Url> redirect_to_pin(const Url& url, const Headers& kept);

}  // namespace mm
