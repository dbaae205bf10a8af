#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/result.h"

namespace mm::hub {

// All files and folders of one commit, from the pages of its recursive listing. What it gives back
// is the Hub's own JSON for each entry, without Xet.
class Tree {
 public:
  Result<void> add_page(std::string_view page);

  [[nodiscard]] bool has(std::string_view path) const { return entries_.contains(path); }
  // Nothing if there is no such folder. The root is "".
  [[nodiscard]] std::optional<std::string> listing(std::string_view folder,
                                                   bool is_recursive) const;
  // The entries of those paths that exist.
  [[nodiscard]] std::string entries_of(std::span<const std::string> paths) const;

 private:
  std::map<std::string, std::string, std::less<>> entries_;
};

}  // namespace mm::hub
