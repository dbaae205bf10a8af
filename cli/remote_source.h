#pragma once

#include "cli/file_download.h"
#include "server/formats/byte_source.h"

namespace mm::cli {

using FetchWhole = std::function<Result<formats::SharedSource>()>;

// Reads a large file by ranges, so that a look at its structure does not fetch its weights. Uses
// `fetch_whole` for a small file, for a host without ranges, and once ranges prove the slower way.
Result<formats::SharedSource> remote_source(DownloadRoute route, const FetchWhole& fetch_whole);

}  // namespace mm::cli
