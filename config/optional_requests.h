#pragma once

#include "common/url.h"

// Requests that well-known clients make on their own, and that no job needs an answer to.
namespace mm {

// Usage reports, update checks and the like, which have no place in a lock.
bool is_telemetry(const Url& url);

// Telemetry, and the look-ups that transformers and datasets try and can do without.
bool is_optional_request(const Url& url);

}  // namespace mm
