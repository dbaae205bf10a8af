#pragma once

#include <string>

#include "common/workers.h"
#include "server/http/responder.h"
#include "server/net/transport.h"

namespace mm {

// Frames the responses of one connection, one at a time.
class ResponseWriter {
 public:
  explicit ResponseWriter(Workers& disk) : disk_(disk) {}

  void start(Transport& transport);
  void begin(const Request& request, const ResponseHead& head, bool keep_alive);

  Task<bool> write(std::string_view bytes);
  Task<bool> write(const File& file, ByteRange range);
  Task<bool> finish(std::string_view last_bytes);

  // Makes every later write fail.
  void cut_short() { failed_ = true; }

  [[nodiscard]] int status() const { return status_; }
  [[nodiscard]] std::uint64_t body_bytes() const { return body_bytes_; }
  [[nodiscard]] bool finished() const { return finished_; }
  [[nodiscard]] bool keeps_alive() const { return keep_alive_; }

 private:
  enum class Framing : std::uint8_t { no_body, length, chunks, close };

  bool announce(std::uint64_t count);
  bool sent(bool succeeded, std::uint64_t count);

  Workers& disk_;
  Transport* transport_ = nullptr;
  std::string pending_;  // The head or a chunk's framing, which goes out with the next bytes.
  Framing framing_ = Framing::no_body;
  std::uint64_t length_ = 0;
  std::uint64_t body_bytes_ = 0;
  int status_ = 0;
  bool keep_alive_ = false;
  bool finished_ = false;
  bool failed_ = false;
};

}  // namespace mm
