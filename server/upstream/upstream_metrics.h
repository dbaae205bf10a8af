#pragma once

#include <cstddef>

#include "common/url.h"

// The metrics of upstream's hosts.
namespace mm::upstream_metrics {

void request(const Url& url);
void received(std::size_t bytes);
// These count only what is the fault of the host or of the way to it; a 404 is not.
void answer(const Url& url, int status);
void failure(const Url& url, Errc code);

}  // namespace mm::upstream_metrics
