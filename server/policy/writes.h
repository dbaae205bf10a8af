#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/sha256.h"
#include "common/url.h"

namespace mm {

// What a write that upstream has accepted does to the stored copies.
struct WriteEffect {
  Url overwritten;
  // Starts the URLs that may have changed too. Empty if there are none.
  std::string prefix;
  std::optional<Sha256> deleted;  // None of those URLs has these bytes any more.
};

WriteEffect effect_of_write(std::string_view method, const Url& url);

}  // namespace mm
