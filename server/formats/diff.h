#pragma once

#include "server/formats/report.h"

namespace mm::formats {

// In the order in which they are told.
enum class Topic : std::uint8_t { interface, opset, tensor, other };

struct Change {
  Topic topic = Topic::other;
  std::string text;  // "input renamed: input -> data". Holds the files' own text, unescaped.
};

struct Diff {
  std::vector<Change> changes;

  // Whether callers of the old file may fail with the new one.
  [[nodiscard]] bool interface_differs() const;
  // At most `limit` changes, and then a line that counts the rest.
  [[nodiscard]] std::vector<std::string> lines(std::size_t limit = SIZE_MAX) const;
};

// Changed values show only where both reports have digests.
Diff diff(const Report& before, const Report& after);

// {"interface_differs": true, "changes": ["input renamed: input -> data", …], and the same lines
// by topic under "interface", "opsets", "tensors" and "other"}
Json to_json(const Diff& diff);

}  // namespace mm::formats
