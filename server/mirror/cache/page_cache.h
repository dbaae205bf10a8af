#pragma once

#include <span>

#include "common/file.h"

// Reading that never waits for the disk, and so may be done on a network thread. It also fails
// where the kernel or the file system cannot promise that.
namespace mm::page_cache {

Fd open(const char* path);

// Fills all of `into` from the start of the file.
bool read(const File& file, std::span<char> into);

}  // namespace mm::page_cache
