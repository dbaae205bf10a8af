#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/result.h"

namespace mm::git {

// Git frames its messages in packets, each with four hex digits of length.
constexpr std::string_view flush_packet = "0000";
constexpr std::string_view delimiter_packet = "0001";

// The line must be short. A newline is added.
std::string packet(std::string_view line);

Error malformed(std::string_view why);

// Cuts a stream into packets.
class PacketReader {
 public:
  // Gets each packet's data. Flush and delimiter packets have none.
  using Visitor = std::function<Result<void>(std::string_view data)>;

  Result<void> add(std::string_view bytes, const Visitor& visit);
  // Whether the bytes so far end with a flush packet.
  [[nodiscard]] bool is_flushed() const { return is_flushed_ && pending_.empty(); }

 private:
  std::string pending_;
  bool is_flushed_ = false;
};

// The lines of a whole message, without their newlines. An ERR packet is an error.
Result<std::vector<std::string>> lines_in(std::string_view message);

// Reads the response to a fetch, and hands on the bytes of its pack.
class PackReader {
 public:
  Result<void> add(std::string_view bytes, const PacketReader::Visitor& take_pack);
  [[nodiscard]] bool is_complete() const { return is_in_pack_ && packets_.is_flushed(); }

 private:
  PacketReader packets_;
  bool is_in_pack_ = false;
};

}  // namespace mm::git
