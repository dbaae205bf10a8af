#include "server/formats/readers/xml.h"

#include <expat.h>
#include <malloc.h>

#include <exception>

#include "common/units.h"
#include "server/formats/readers/reading.h"

namespace mm::formats {
namespace {

constexpr std::size_t max_parser_memory = 16 * mib;
constexpr std::uint64_t chunk_size = 256 * kib;

// Expat keeps a whole tag, and every name that it has seen. Its allocator takes no context.
thread_local std::size_t parser_memory = 0;

void* reallocate(void* old, std::size_t size) {
  const std::size_t others = parser_memory - malloc_usable_size(old);
  if (size > max_parser_memory || others + size > max_parser_memory) return nullptr;
  void* block = std::realloc(old, std::max<std::size_t>(size, 1));
  if (block) parser_memory = others + malloc_usable_size(block);
  return block;
}

void* allocate(std::size_t size) { return reallocate(nullptr, size); }

void release(void* block) {
  parser_memory -= malloc_usable_size(block);
  std::free(block);
}

struct Walk {
  XML_Parser parser;
  XmlVisitor& visitor;
  std::exception_ptr stop;

  // An exception must not unwind through C.
  template <class Event>
  static void tell(void* data, Event event) {
    Walk& walk = *static_cast<Walk*>(data);
    if (walk.stop) return;
    try {
      event(walk.visitor);
    } catch (...) {
      walk.stop = std::current_exception();
      XML_StopParser(walk.parser, XML_FALSE);
    }
  }
};

void set_handlers(XML_Parser parser) {
  XML_SetStartElementHandler(parser, [](void* walk, const char* tag, const char** pairs) {
    Walk::tell(walk, [&](XmlVisitor& visitor) { visitor.open(tag, XmlAttributes(pairs)); });
  });
  XML_SetEndElementHandler(parser, [](void* walk, const char*) {
    Walk::tell(walk, [](XmlVisitor& visitor) { visitor.close(); });
  });
  XML_SetCharacterDataHandler(parser, [](void* walk, const char* text, int size) {
    Walk::tell(walk, [&](XmlVisitor& visitor) { visitor.text(std::string_view(text, size)); });
  });
  XML_SetStartDoctypeDeclHandler(
      parser, [](void* walk, const char*, const char*, const char*, int) {
        Walk::tell(walk, [](XmlVisitor&) { give_up("XML with a DOCTYPE is not read"); });
      });
}

[[noreturn]] void fail(XML_Parser parser) {
  const XML_Error error = XML_GetErrorCode(parser);
  const auto line = XML_GetCurrentLineNumber(parser);
  switch (error) {
    case XML_ERROR_NO_ELEMENTS:
    case XML_ERROR_UNCLOSED_TOKEN:
    case XML_ERROR_PARTIAL_CHAR:
    case XML_ERROR_UNCLOSED_CDATA_SECTION: broken("cut off: the XML ends early, in line {}", line);
    case XML_ERROR_TAG_MISMATCH: broken("damaged: the XML closes the wrong tag in line {}", line);
    case XML_ERROR_NO_MEMORY: give_up("the XML in line {} is too large to read", line);
    // Runtimes forgive much that the standard does not, such as stray control characters.
    default: give_up("the XML is not read past line {}: {}", line, XML_ErrorString(error));
  }
}

}  // namespace

std::optional<std::string_view> XmlAttributes::find(std::string_view name) const {
  for (const char** pair = pairs_; *pair; pair += 2) {
    if (name == pair[0]) return pair[1];
  }
  return std::nullopt;
}

std::string XmlAttributes::operator[](std::string_view name) const {
  const std::string_view value = find(name).value_or("");
  if (value.size() > Window::block_size) give_up("an attribute {} is too long to read", name);
  return std::string(value);
}

void walk_xml(Window& file, XmlVisitor& visitor) {
  static const XML_Memory_Handling_Suite memory{allocate, reallocate, release};
  const std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser(
      XML_ParserCreate_MM(nullptr, &memory, nullptr), XML_ParserFree);
  if (!parser) give_up("there is no memory for an XML parser");
  Walk walk{parser.get(), visitor};
  XML_SetUserData(parser.get(), &walk);
  set_handlers(parser.get());
  for (std::uint64_t at = 0; at < file.size(); at += chunk_size) {
    const std::string_view chunk = file.up_to(at, chunk_size);
    file.budget().spend(chunk.size());
    const XML_Status status = XML_Parse(parser.get(), chunk.data(), static_cast<int>(chunk.size()),
                                        at + chunk.size() == file.size() ? XML_TRUE : XML_FALSE);
    if (walk.stop) std::rethrow_exception(walk.stop);
    if (status != XML_STATUS_OK) fail(parser.get());
  }
}

}  // namespace mm::formats
