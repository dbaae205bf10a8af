#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/result.h"

// One line of a list of files. What could be read in two ways is an error.
namespace mm {

struct Digest {
  std::string algorithm;  // In lower case, with no dash. Empty if the line does not name it.
  std::string digits;
};

// "HEX", "ALGORITHM:HEX" or "ALGORITHM=HEX", as long as some digest is.
std::optional<Digest> digest_in(std::string_view word);

struct ListLine {
  std::vector<std::string> urls;  // Several are mirrors of one file.
  std::string path;               // Without those: a name under the base, escaped for a URL.
  std::optional<Digest> digest;
};

// `text` is trimmed, and is no comment.
Result<ListLine> parse_list_line(std::string_view text);

// Whether it names the columns of a table.
bool is_table_header(std::string_view text);

}  // namespace mm
