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
  // Queues a little more of the head, for Responder::keep_waiting(). False if no more can be sent.
  bool advance_head(const Request& request, const std::optional<ExpectedHead>& expected);
  void begin(const Request& request, const ResponseHead& head, bool keep_alive);

  Task<bool> write(std::string_view bytes);
  Task<bool> write(const File& file, ByteRange range);
  Task<bool> finish(std::string_view last_bytes);

  // Makes every later write fail.
  void cut_short() { failed_ = true; }

  [[nodiscard]] std::optional<Instant> first_byte() const { return first_byte_; }
  [[nodiscard]] int status() const { return status_; }
  [[nodiscard]] std::uint64_t body_bytes() const { return body_bytes_; }
  [[nodiscard]] bool finished() const { return finished_; }
  [[nodiscard]] bool keeps_alive() const { return keep_alive_; }

 private:
  enum class Framing : std::uint8_t { no_body, length, chunks, close };

  static Framing framing_for(const Request& request, const ExpectedHead& head);
  void add_status_line(int status, std::string_view reason);
  void add_framing(const ExpectedHead& head);
  bool announce(std::uint64_t count);
  bool sent(bool succeeded, std::uint64_t count);

  Workers& disk_;
  Transport* transport_ = nullptr;
  std::string pending_;  // The head or a chunk's framing, which goes out with the next bytes.
  Framing framing_ = Framing::no_body;
  std::optional<std::uint64_t> length_;
  // What was sent before begin(): this many bytes of the protocol's name, or else the status and
  // the framing.
  std::size_t early_bytes_ = 0;
  std::optional<ExpectedHead> early_head_;
  std::optional<Instant> first_byte_;
  std::uint64_t body_bytes_ = 0;
  int status_ = 0;
  bool keep_alive_ = false;
  bool finished_ = false;
  bool failed_ = false;
};

}  // namespace mm
