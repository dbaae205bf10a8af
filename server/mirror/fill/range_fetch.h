#pragma once

#include "server/mirror/fill/verified_stream.h"

namespace mm {

// Sends one range of a file to the sink, skipping the bytes before it, so no hash can verify it.
// `start` is the file's beginning, from a response with these validators. The source must first
// return part of `start` as a range, which shows whether it shifts ranges.
Task<Result<void>> fetch_range(const UpstreamConfig& upstream_config, const Source& source,
                               const Validators& validators, std::string_view start,
                               ByteRange range, VerifiedStream::Sink& sink);

}  // namespace mm
