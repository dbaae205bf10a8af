#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/result.h"

// The Hub's JSON: a revision's description, or a page of its tree.
namespace mm::hub {

// A listing with more pages is taken to have no end.
constexpr int max_pages = 1000;

Result<std::string> commit_in(std::string_view description);
Result<std::vector<std::string>> files_in(std::string_view tree);

struct WithoutXet {
  std::string json;
  std::vector<std::string> bypassing;  // Files that are too large to do without.
};

// A client that finds a Xet hash in a listing fetches that file from Xet's storage, not from us.
Result<WithoutXet> without_xet(std::string_view listing);

// The query, with its "?", that asks for the next page.
std::optional<std::string> next_page(const Headers& fields);

}  // namespace mm::hub
