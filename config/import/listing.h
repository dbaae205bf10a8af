#pragma once

#include <string>
#include <vector>

#include "common/result.h"
#include "common/sha256.h"

namespace mm {

// What another tool's file says about downloads, before it is checked.
struct Listing {
  struct Item {
    std::size_t line = 0;
    std::string url;
    std::string source;  // May be empty.
    std::optional<Sha256> sha256;
  };

  std::string base;
  std::vector<Item> items;
  std::vector<std::string> notes;
  bool last_wins = false;  // Else a URL that is repeated with other values is an error.
};

// The lines of both end in "\n". `base` may be empty.

// The URL_MAP of a request_hook.py, which is parsed and never run. `base` replaces its BASE.
Result<Listing> read_request_hook(std::string_view source, std::string_view base);
// A pooch registry, a list of checksums or URLs, or aria2's input. Names are put under `base`.
Result<Listing> read_file_list(std::string_view text, std::string_view base);

}  // namespace mm
