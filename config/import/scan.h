#pragma once

#include <vector>

#include "common/url.h"

namespace mm {

struct Mention {
  Url url;
  std::size_t line = 0;
};

// The URLs in source code or prose that look like those of models. Strings that only a line break
// or a + parts are joined, and URLs with a placeholder in them are left out.
std::vector<Mention> model_urls_in(std::string_view text);

}  // namespace mm
