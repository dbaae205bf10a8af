#pragma once

#include <string>

#include "common/headers.h"
#include "server/protocols/upstream_response.h"

namespace mm {

// A host may choose its response by the request's fields (RFC 9110 12.5.5). A stored file's Vary
// names those fields, with Authorization standing for all credentials.

// Stored with a file: the variant_of() the request that fetched it.
constexpr std::string_view variant_field = "X-Modelmirror-Variant";

// `kept`, plus what the response and its redirects say about how it was chosen.
Headers with_variance(Headers kept, const UpstreamResponse& answer);
// Whether upstream might have sent another file, had it got the `withheld` fields.
bool varies_on(const Headers& kept, const Headers& withheld);
// A hash of those of the forwarded fields that choose this file. Empty if none does.
std::string variant_of(const Headers& kept, const Headers& forwarded);
// Whether the file was fetched with other values than this request has.
bool is_other_variant(const Headers& kept, const Headers& request);

}  // namespace mm
