#include "server/store/cached_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>

namespace mm {
namespace {

// Of cachestat(2), which Linux has had since 6.5, and older C libraries do not declare.
constexpr long cachestat_number = 451;

std::uint64_t page_size() {
  static const auto size = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  return size;
}

// cachestat() is faster than mincore(), but counts nothing on an overlay file system.
bool are_all_counted(const File& file, ByteRange pages) {
  static std::atomic<bool> is_available = true;
  if (!is_available.load(std::memory_order_relaxed)) return false;
  const std::array<std::uint64_t, 2> range{pages.begin * page_size(), pages.size() * page_size()};
  std::array<std::uint64_t, 5> counts{};
  if (::syscall(cachestat_number, file.fd(), range.data(), counts.data(), 0) != 0)
    is_available = false;
  return counts.front() >= pages.size();
}

bool are_all_in_core(char* mapped, ByteRange pages) {
  std::array<unsigned char, 1024> states{};
  for (; !pages.empty(); pages.begin += states.size()) {
    const std::size_t count = pages.first(states.size()).size();
    if (::mincore(mapped + pages.begin * page_size(), count * page_size(), states.data()) != 0 ||
        std::any_of(states.data(), states.data() + count,
                    [](unsigned char state) { return (state & 1U) == 0; })) {
      return false;
    }
  }
  return true;
}

}  // namespace

CachedPages::~CachedPages() {
  if (mapped_ != nullptr) ::munmap(mapped_, size_);
}

bool CachedPages::include(const File& file, ByteRange range) const {
  range = range.within({0, size_});
  if (range.empty()) return true;
  const ByteRange pages{range.begin / page_size(), (range.end - 1) / page_size() + 1};
  if (are_all_counted(file, pages)) return true;
  std::call_once(mapping_, [&] {
    void* const address = ::mmap(nullptr, size_, PROT_NONE, MAP_SHARED, file.fd(), 0);
    if (address != MAP_FAILED) mapped_ = static_cast<char*>(address);
  });
  return mapped_ != nullptr && are_all_in_core(mapped_, pages);
}

}  // namespace mm
