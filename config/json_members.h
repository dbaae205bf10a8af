#pragma once

#include <string>
#include <string_view>
#include <vector>

// An object or a list taken apart, so that its members can be reordered with their comments.
// Lines end in "\n".
namespace mm {

struct WrittenMember {
  std::string key;    // Empty in a list.
  std::string label;  // The key as it is written, up to its value.
  std::string value;
  std::vector<std::string> comments_above;
  std::string comment_after;
};

struct WrittenContainer {
  bool is_list = false;
  std::vector<WrittenMember> members;
  std::vector<std::string> last_comments;  // Below the last member.
};

// The text must be one that parse_json takes.
WrittenContainer members_of(std::string_view text);
// With a line for each member. `indent` is one level, and `depth` that of the brackets.
std::string text_of(const WrittenContainer& container, std::string_view indent, std::size_t depth);

// Adds a comma wherever a value ends a line and another begins the next.
std::string with_missing_commas(std::string_view text);

}  // namespace mm
