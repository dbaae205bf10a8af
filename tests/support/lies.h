#pragma once

#include <string>

#include "tests/support/origin.h"

// The parts from which misbehaving upstreams are built.
namespace mm::test {

// Where the request's Range starts; 0 without one.
std::size_t range_start(const Exchange& exchange);

std::string content_range(std::size_t begin, std::size_t end, std::size_t size);

// A 200 that promises all of the file and hangs up after `sent` bytes.
Script cut_short(std::string content, std::size_t sent, Headers headers = {});
// The same in chunks, so that it never says how long the file is.
Script cut_chunks(std::string content, std::size_t sent, Headers headers = {});
// All of the file in chunks.
Script chunked(const std::string& content, Headers headers = {});

// `ranged` answers the requests that have a Range, and `whole` the others.
Script by_range(Script ranged, Script whole);

}  // namespace mm::test
