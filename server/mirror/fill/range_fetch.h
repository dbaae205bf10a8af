#pragma once

#include "server/mirror/fill/verified_stream.h"

namespace mm {

// Gives the sink one range of a file without the bytes before it, which nothing can verify. `start`
// is the beginning of the file, from an answer with this identity. The source must first give part
// of that as a range, which shows whether it shifts them.
Task<Result<void>> fetch_range(const UpstreamConfig& upstream_config, const Source& source,
                               const Validators& validators, std::string_view start,
                               ByteRange range, VerifiedStream::Sink& sink);

}  // namespace mm
