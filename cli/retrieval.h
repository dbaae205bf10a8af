#pragma once

#include "cli/download.h"

namespace mm::cli {

// The way by which a download comes.
struct Passage {
  Url address;
  std::string name;  // For messages: it holds no token and no query.
  Uplink uplink;
  bool is_mirror = false;
};

Task<Result<Downloaded>> retrieve(const Download& download, const Passage& passage);

}  // namespace mm::cli
