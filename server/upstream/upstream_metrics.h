#pragma once

#include <cstddef>

#include "common/url.h"

// The metrics of upstream's hosts.
namespace mm::upstream_metrics {

void request(const Url& url);
void received(std::size_t bytes);
// These count only faults of the host or of the network path to it; a 404 is neither.
void answer(const Url& url, int status);
void failure(const Url& url, Errc code);

}  // namespace mm::upstream_metrics
