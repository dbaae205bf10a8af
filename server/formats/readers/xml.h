#pragma once

#include "server/formats/readers/window.h"

namespace mm::formats {

class XmlAttributes {
 public:
  explicit XmlAttributes(const char** pairs) : pairs_(pairs) {}

  [[nodiscard]] std::optional<std::string_view> find(std::string_view name) const;
  // Empty if there is none. Gives up on one that is absurdly long.
  [[nodiscard]] std::string operator[](std::string_view name) const;

 private:
  const char** pairs_;
};

class XmlVisitor {
 public:
  virtual ~XmlVisitor() = default;

  virtual void open(std::string_view tag, const XmlAttributes& attributes) = 0;
  virtual void text(std::string_view piece) = 0;
  virtual void close() = 0;
};

// Streams the whole file through expat, in bounded memory. Gives up on a DOCTYPE, so that no entity
// is ever expanded.
void walk_xml(Window& file, XmlVisitor& visitor);

}  // namespace mm::formats
