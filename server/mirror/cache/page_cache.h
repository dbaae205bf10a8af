#pragma once

#include <span>

#include "common/file.h"

// Reads that never wait for the disk, and so may run on a network thread. They also fail where the
// kernel or the file system cannot guarantee that.
namespace mm::page_cache {

Fd open(const char* path);

// Fills all of `into` from the start of the file.
bool read(const File& file, std::span<char> into);

}  // namespace mm::page_cache
