#pragma once

#include <functional>

#include "server/formats/readers/stream.h"

namespace mm::formats {

enum class Packing : std::uint8_t { none, deflate, zlib, gzip, bzip2, xz, lzma, lz4, zstd };

// Raw deflate has no signature, and so is never the answer.
Packing packing_of(std::string_view head);

// `packed` must outlive the result.
std::unique_ptr<Stream> unpacked(Stream& packed, Packing packing);

// Gives each file of a tar archive. Throws GaveUp if it cannot reach the archive's end.
void walk_tar(Stream& archive,
              const std::function<void(const std::string& path, Stream& member)>& visit);

}  // namespace mm::formats
