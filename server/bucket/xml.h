#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mm {

// As much of XML as the answers of S3 and STS need.
struct Xml {
  std::string name;
  std::string text;
  std::vector<Xml> children;

  // The root element. It has no name if the document is malformed.
  static Xml parse(std::string_view document);

  // The first child of that name, or an empty element.
  const Xml& operator[](std::string_view child) const;
};

std::string xml_escaped(std::string_view text);

}  // namespace mm
