#include "server/bucket/xml.h"

#include <expat.h>

#include <algorithm>
#include <memory>

namespace mm {
namespace {

constexpr std::size_t max_depth = 16;

struct Builder {
  XML_Parser parser;
  std::vector<Xml> open{1};  // The first holds the root.
};

void on_start(void* state, const char* name, const char** /*attributes*/) {
  Builder& builder = *static_cast<Builder*>(state);
  builder.open.push_back({.name = name});
  if (builder.open.size() > max_depth) XML_StopParser(builder.parser, XML_FALSE);
}

void on_text(void* state, const char* text, int size) {
  static_cast<Builder*>(state)->open.back().text.append(text, size);
}

void on_end(void* state, const char* /*name*/) {
  std::vector<Xml>& open = static_cast<Builder*>(state)->open;
  open[open.size() - 2].children.push_back(std::move(open.back()));
  open.pop_back();
}

}  // namespace

Xml Xml::parse(std::string_view document) {
  const std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser(XML_ParserCreate(nullptr),
                                                                       XML_ParserFree);
  if (!parser) throw std::bad_alloc();
  Builder builder{parser.get()};
  XML_SetUserData(parser.get(), &builder);
  XML_SetElementHandler(parser.get(), on_start, on_end);
  XML_SetCharacterDataHandler(parser.get(), on_text);
  // S3 sends blanks first to keep a slow request alive.
  document.remove_prefix(std::min(document.find('<'), document.size()));
  const XML_Status status =
      XML_Parse(parser.get(), document.data(), static_cast<int>(document.size()), XML_TRUE);
  if (status != XML_STATUS_OK) return {};
  return std::move(builder.open.front().children.front());
}

const Xml& Xml::operator[](std::string_view child) const {
  static const Xml none;
  const auto found = std::ranges::find(children, child, &Xml::name);
  return found == children.end() ? none : *found;
}

std::string xml_escaped(std::string_view text) {
  std::string escaped;
  for (const char c : text) escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : std::string(1, c);
  return escaped;
}

}  // namespace mm
