#include "tests/support/lies.h"

#include <fmt/core.h>

#include "common/text.h"

namespace mm::test {

std::size_t range_start(const Exchange& exchange) {
  const std::string field = exchange.request().headers["Range"];
  return parse_number(cut(cut(field, '=').second, '-').first).value_or(0);
}

std::string content_range(std::size_t begin, std::size_t end, std::size_t size) {
  return fmt::format("bytes {}-{}/{}", begin, end - 1, size);
}

Script cut_short(std::string content, std::size_t sent, Headers headers) {
  headers.add_if_absent("Content-Length", std::to_string(content.size()));
  content.resize(sent);
  return [=](Exchange& exchange) { exchange.head(200, headers).send(content).hang_up(); };
}

Script cut_chunks(std::string content, std::size_t sent, Headers headers) {
  headers.add_if_absent("Transfer-Encoding", "chunked");
  content.resize(sent);
  return [=](Exchange& exchange) { exchange.head(200, headers).send(chunk(content)).hang_up(); };
}

Script chunked(const std::string& content, Headers headers) {
  headers.add_if_absent("Transfer-Encoding", "chunked");
  return [body = chunk(content) + chunk(""), headers](Exchange& exchange) {
    exchange.head(200, headers).send(body);
  };
}

Script by_range(Script ranged, Script whole) {
  return [ranged = std::move(ranged), whole = std::move(whole)](Exchange& exchange) {
    (exchange.request().headers.has("Range") ? ranged : whole)(exchange);
  };
}

}  // namespace mm::test
