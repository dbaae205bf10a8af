#pragma once

#include <string>
#include <vector>

#include <optional>
#include <span>
#include "common/byte_range.h"

// Where things are in JSON text, so that one member can change and the rest stay as it was
// written. The text must be one that parse_json takes, in UTF-8.
namespace mm {

// Of an object or a list.
struct Outline {
  struct Member {
    std::string key;  // Empty in a list.
    std::size_t begin = 0;
    ByteRange value;
    std::optional<std::size_t> comma;
  };

  ByteRange whole;
  std::vector<Member> members;

  [[nodiscard]] const Member* find(std::string_view key) const;
};

// Of the first value from `begin` on.
Outline outline_of(std::string_view text, std::size_t begin = 0);

// Text that takes the place of a range, which may be empty.
struct Splice {
  ByteRange range;
  std::string text;
};

// Makes them all in one pass. They must not overlap; those at one place keep their order.
void apply_splices(std::string& text, std::span<const Splice> splices);

// The splices that insert these members before the one at `place`, in the existing layout.
std::vector<Splice> insertion(std::string_view text, const Outline& outline, std::size_t place,
                              std::span<const std::string> members);

// The splices that erase the members at these places, which are in order.
std::vector<Splice> erasure(std::string_view text, const Outline& outline,
                            std::span<const std::size_t> places);

// Both follow the layout of the members that are there, and leave the outline out of date.
void insert_member(std::string& text, const Outline& outline, std::size_t place,
                   std::string_view member);
void erase_member(std::string& text, const Outline& outline, std::size_t place);

}  // namespace mm
