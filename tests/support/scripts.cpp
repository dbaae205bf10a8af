#include "tests/support/scripts.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "common/text.h"
#include "tests/support/content.h"

namespace mm::test {
namespace {

struct Span {
  std::size_t begin = 0;
  std::size_t end = 0;
};

std::optional<Span> parse_range(std::string_view field, std::size_t size) {
  if (!field.starts_with("bytes=")) return std::nullopt;
  const auto [left, right] = cut(cut(field, '=').second, '-');
  const std::optional<std::uint64_t> first = parse_number(left);
  const std::optional<std::uint64_t> last = parse_number(right);
  if (first) return Span{*first, last ? std::min(*last + 1, size) : size};
  if (last) return Span{size - std::min(*last, size), size};
  return std::nullopt;
}

class HostedFile {
 public:
  HostedFile(std::string content, FileOptions options)
      : content_(std::move(content)), options_(std::move(options)) {
    Headers& headers = options_.headers;
    headers.add_if_absent("Content-Type", "application/octet-stream");
    if (options_.ranges) headers.add_if_absent("Accept-Ranges", "bytes");
    if (options_.etag)
      headers.add_if_absent("ETag", "\"v-" + sha256_hex(content_).substr(48) + '"');
  }

  void serve(Exchange& exchange) {
    const Headers& asked = exchange.request().headers;
    const std::string etag = options_.headers["ETag"];
    if (asked.has("If-Match") && asked["If-Match"] != etag) {
      exchange.reply(412);
    } else if (asked.has("If-None-Match") && asked["If-None-Match"] == etag) {
      exchange.head(304, options_.headers);
    } else if (options_.ranges && (!asked.has("If-Range") || asked["If-Range"] == etag)) {
      serve_range(exchange, parse_range(asked["Range"], content_.size()));
    } else {
      serve_range(exchange, std::nullopt);
    }
  }

 private:
  void serve_range(Exchange& exchange, std::optional<Span> range) {
    const std::size_t size = content_.size();
    if (range && range->begin >= range->end) {
      exchange.reply(416, "", {{"Content-Range", fmt::format("bytes */{}", size)}});
      return;
    }
    const Span span = range.value_or(Span{0, size});
    Headers headers = options_.headers;
    headers.add_if_absent("Content-Length", std::to_string(span.end - span.begin));
    if (range) {
      headers.add_if_absent("Content-Range",
                            fmt::format("bytes {}-{}/{}", span.begin, span.end - 1, size));
    }
    exchange.head(range ? 206 : 200, headers);
    if (exchange.request().method != "HEAD") send(exchange, span);
  }

  void send(Exchange& exchange, Span span) {
    for (std::size_t at = span.begin; at < span.end && exchange.is_open();) {
      if (options_.pause && options_.pause->before_byte == at) {
        exchange.wait_for(options_.pause->gate);
      }
      if (take_cut(at)) exchange.hang_up();
      const std::size_t stop = next_stop(at, span.end);
      exchange.send(std::string_view(content_).substr(at, stop - at));
      at = stop;
    }
  }

  bool take_cut(std::size_t at) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(options_.cuts, at);
    if (found == options_.cuts.end()) return false;
    options_.cuts.erase(found);
    return true;
  }

  std::size_t next_stop(std::size_t at, std::size_t end) {
    const std::scoped_lock lock(mutex_);
    std::size_t stop = std::min(end, at + 64 * kib);
    const auto consider = [&](std::size_t offset) {
      if (offset > at) stop = std::min(stop, offset);
    };
    std::ranges::for_each(options_.cuts, consider);
    if (options_.pause) consider(options_.pause->before_byte);
    return stop;
  }

  const std::string content_;
  FileOptions options_;
  std::mutex mutex_;  // Guards options_.cuts.
};

}  // namespace

Script file(std::string content, FileOptions options) {
  return [hosted = std::make_shared<HostedFile>(std::move(content), std::move(options))](
             Exchange& exchange) { hosted->serve(exchange); };
}

Script reply(int status, std::string body, Headers headers) {
  return [status, body = std::move(body), headers = std::move(headers)](Exchange& exchange) {
    exchange.reply(status, body, headers);
  };
}

Script redirect(std::string location) {
  return reply(302, "moved", {{"Location", std::move(location)}});
}

Script echo() {
  return [](Exchange& exchange) { exchange.reply(200, exchange.request().body); };
}

Script in_turn(std::vector<Script> scripts) {
  return [scripts = std::move(scripts), turn = std::make_shared<std::atomic<std::size_t>>(0)](
             Exchange& exchange) { scripts[std::min((*turn)++, scripts.size() - 1)](exchange); };
}

Script guarded(std::string authorization, Script script) {
  return
      [authorization = std::move(authorization), script = std::move(script)](Exchange& exchange) {
        if (exchange.request().headers["Authorization"] == authorization) {
          script(exchange);
        } else {
          exchange.reply(401, "who are you?", {{"WWW-Authenticate", "Bearer"}});
        }
      };
}

}  // namespace mm::test
