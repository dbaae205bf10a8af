#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "common/byte_range.h"
#include "common/file.h"
#include "common/task.h"
#include "common/units.h"
#include "server/http/request.h"

namespace mm {

// The views must last until the head has been handed to a Responder.
struct ResponseHead {
  int status = 200;
  std::string_view reason;  // Empty for the usual one.
  std::string_view fields;  // As Headers::wire() gives them, without Date or framing.
  std::string_view more_fields;
  std::optional<std::uint64_t> length;  // Without one, the body is chunked.
};

// The status and length that a response is expected to have, before it can begin.
struct ExpectedHead {
  int status = 200;
  std::optional<std::uint64_t> length;
};

// The client's end of one request. A call returns false if the client is gone.
//
// A response that is begun and not finished is aborted in a way that no client takes for
// success, so a handler fails visibly just by returning.
class Responder {
 public:
  // A file goes out in writes of at most this size, and body_bytes() counts those that succeed.
  static constexpr std::uint64_t max_write_size = 2 * mib;

  virtual ~Responder() = default;

  // The next piece of the request's body, valid until the next call; empty at its end.
  virtual Task<Result<std::string_view>> read_body() = 0;

  // Nothing is sent before the first write, flush or finish. The body of a response that has
  // none (to HEAD, or a 304) is dropped.
  virtual void begin(const ResponseHead& head) = 0;
  virtual Task<bool> write(std::string_view bytes) = 0;
  virtual Task<bool> write(const File& file, ByteRange range) = 0;
  virtual Task<bool> flush() = 0;
  virtual Task<bool> finish(std::string_view last_bytes) = 0;

  // Keeps a waiting client from timing out, by sending a little more of the head. The first few
  // calls leave the status open. Later calls commit to `expected`, if given, and any other response
  // is then aborted.
  virtual Task<bool> keep_waiting(std::optional<ExpectedHead> /*expected*/) { co_return true; }

  // Two ways to accept a CONNECT: carry its bytes to a socket, or serve the requests inside.
  virtual Task<> tunnel(Fd upstream) = 0;
  virtual Task<> intercept(Interception interception) = 0;

  // For the log.
  [[nodiscard]] virtual std::optional<Instant> first_byte() const { return std::nullopt; }
  [[nodiscard]] virtual int status() const = 0;
  [[nodiscard]] virtual std::uint64_t body_bytes() const = 0;
  [[nodiscard]] virtual bool finished() const = 0;
};

class Handler {
 public:
  virtual ~Handler() = default;

  virtual Task<> handle(const Request& request, Responder& client) = 0;
  // For a request that could not be read, or must not be.
  virtual Task<> refuse(const Request& request, Responder& client, const Error& error) = 0;
};

}  // namespace mm
