#pragma once

#include <string_view>

#include "common/result.h"
#include "common/url.h"
#include "config/glob.h"

// A rule's source: a URL in which {1}, {2}, … stand for what the pattern's wildcards matched.
namespace mm {

Result<void> check_source_template(std::string_view source, std::size_t wildcards);

struct SourceValues {
  Captures captures;
  bool captures_hold_query = false;  // If so, an '&' in one is meant as a separator.
  std::string_view query;            // Goes after any that the template has.
};

// Clients choose the captures, so one that would leave its place in the template is refused: it
// can change the host only from inside the host, and cannot climb the path.
Result<Url> fill_source_template(std::string_view source, const SourceValues& values);

}  // namespace mm
