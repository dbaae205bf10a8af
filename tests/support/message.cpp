#include "tests/support/message.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "common/text.h"

namespace mm::test {

std::optional<Headers> Headers::read(Wire& wire) {
  Headers headers;
  while (const std::optional<std::string> line = wire.read_line()) {
    if (line->empty()) return headers;
    const auto [name, value] = cut(*line, ':');
    headers.fields_.push_back({std::string(name), std::string(trim(value))});
  }
  return std::nullopt;
}

bool Headers::has(std::string_view name) const {
  return std::ranges::any_of(fields_, [&](const Field& each) { return iequals(each.name, name); });
}

std::string Headers::operator[](std::string_view name) const {
  std::string joined;
  for (const Field& field : fields_) {
    if (iequals(field.name, name)) joined += (joined.empty() ? "" : ", ") + field.value;
  }
  return joined;
}

void Headers::add_if_absent(std::string name, std::string value) {
  if (!has(name)) fields_.push_back({std::move(name), std::move(value)});
}

std::string Headers::str() const {
  std::string text;
  for (const Field& field : fields_) text += fmt::format("{}: {}\r\n", field.name, field.value);
  return text + "\r\n";
}

std::string chunk(std::string_view data) {
  return fmt::format("{:x}\r\n{}\r\n", data.size(), data);
}

BodyReader BodyReader::of_request(const Headers& headers) {
  BodyReader reader;
  if (iequals(headers["Transfer-Encoding"], "chunked")) {
    reader.framing_ = Framing::chunks;
  } else {
    reader.left_ = parse_number(headers["Content-Length"]).value_or(0);
  }
  return reader;
}

BodyReader BodyReader::of_response(const Headers& headers) {
  BodyReader reader = of_request(headers);
  if (reader.framing_ == Framing::length && !headers.has("Content-Length")) {
    reader.framing_ = Framing::close;
    reader.left_ = std::numeric_limits<std::uint64_t>::max();
  }
  return reader;
}

void BodyReader::read(Wire& wire, std::string& body, std::size_t size) {
  while (ending_ == Ending::unfinished && body.size() < size) {
    if (left_ == 0 && framing_ == Framing::chunks) {
      start_chunk(wire);
    } else if (left_ == 0) {
      ending_ = Ending::whole;
    } else if (const std::string part = wire.read_some(std::min(left_, size - body.size()));
               !part.empty()) {
      body += part;
      left_ -= part.size();
    } else {
      const bool as_promised = framing_ == Framing::close && wire.ending() == Ending::closed;
      ending_ = as_promised ? Ending::whole : wire.ending();
    }
  }
}

void BodyReader::start_chunk(Wire& wire) {
  std::optional<std::string> line = wire.read_line();
  if (line && line->empty()) line = wire.read_line();  // That was the end of the chunk before.
  if (!line) {
    ending_ = wire.ending();
    return;
  }
  left_ = std::stoull(*line, nullptr, 16);
  if (left_ == 0) ending_ = Headers::read(wire) ? Ending::whole : wire.ending();
}

}  // namespace mm::test
