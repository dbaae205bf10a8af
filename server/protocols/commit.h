#pragma once

#include <string>
#include <string_view>

namespace mm {

// Whether the text is a whole git commit id, of either hash function.
inline bool is_commit(std::string_view revision) {
  return (revision.size() == 40 || revision.size() == 64) &&
         revision.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

struct GitRef {
  std::string name;    // "HEAD" or "refs/heads/main"
  std::string commit;  // For an annotated tag, the commit that it leads to.

  bool operator==(const GitRef&) const = default;
};

}  // namespace mm
