#include "server/mirror/cache/page_cache.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

namespace mm::page_cache {

Fd open(const char* path) {
  const open_how how{.flags = O_RDONLY | O_CLOEXEC, .resolve = RESOLVE_CACHED};
  return Fd(static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how)));
}

bool read(const File& file, std::span<char> into) {
  const iovec room{into.data(), into.size()};
  return ::preadv2(file.fd(), &room, 1, 0, RWF_NOWAIT) == std::ssize(into);
}

}  // namespace mm::page_cache
