#pragma once

#include <string>

#include "common/clock.h"
#include "common/headers.h"
#include "common/url.h"
#include "server/protocols/upstream_response.h"

namespace mm {

bool is_redirect(const UpstreamHead& head);

// Empty when the body is chunked or runs until the connection closes.
Result<std::optional<std::uint64_t>> body_length(const Headers& headers);

// The error for an unsuccessful upstream response. It carries the fields that a client needs to
// react, such as a challenge.
Error failure_of(const UpstreamResponse& answer);

// How long upstream asked us to stay away. A quota counts only if it is spent.
std::optional<Duration> retry_after(const Error& error, Time now);

// A URL for a message: its query may hold a signature.
std::string without_query(const Url& url);

}  // namespace mm
