#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "config/settings.h"

namespace mm {

// Sends spdlog's messages to standard error, a line each. Call it before any thread starts.
void start_logging(LogFormat format);

// With its line end.
std::string log_line(LogFormat format, Time time, std::string_view level, std::string_view message);

// In ASCII, with its quotes. Bytes that are not UTF-8 become U+FFFD.
void append_json_string(fmt::memory_buffer& line, std::string_view text);

// A destination for log lines. A pipe may split a long write, so outputs that share standard
// error's pipe take turns, and no line lands in the middle of another.
class LogOutput {
 public:
  explicit LogOutput(int fd);

  // Blocks.
  void write(std::string_view lines) const;

 private:
  int fd_;
  bool is_shared_;
};

}  // namespace mm
