#include "server/metrics/log.h"

#include <spdlog/details/null_mutex.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <nlohmann/json.hpp>

#include "common/text.h"

namespace mm {
namespace {

std::mutex standard_error_turn;

bool is_standard_error(int fd) {
  struct stat one{};
  struct stat other{};
  return ::fstat(fd, &one) == 0 && ::fstat(STDERR_FILENO, &other) == 0 &&
         one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

class Sink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  explicit Sink(LogFormat format) : format_(format) {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    const auto level = spdlog::level::to_string_view(message.level);
    output_.write(log_line(format_, wall_time(), {level.data(), level.size()},
                           {message.payload.data(), message.payload.size()}));
  }
  void flush_() override {}

  const LogFormat format_;
  const LogOutput output_{STDERR_FILENO};
};

}  // namespace

void start_logging(LogFormat format) {
  spdlog::set_default_logger(
      std::make_shared<spdlog::logger>("modelmirror", std::make_shared<Sink>(format)));
}

std::string log_line(LogFormat format, Time time, std::string_view level,
                     std::string_view message) {
  if (format == LogFormat::text) {
    return fmt::format("{} {}: {}\n", iso_date(time), level, without_controls(message));
  }
  fmt::memory_buffer quoted;
  append_json_string(quoted, message);
  return fmt::format("{{\"time\":\"{}\",\"level\":\"{}\",\"message\":{}}}\n", iso_date(time), level,
                     fmt::to_string(quoted));
}

void append_json_string(fmt::memory_buffer& line, std::string_view text) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(text, is_plain)) {
    line.push_back('"');
    line.append(text);
    line.push_back('"');
  } else {
    // Some readers also end a line at U+0085 or U+2028, hence ASCII.
    line.append(nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
  }
}

LogOutput::LogOutput(int fd) : fd_(fd), is_shared_(is_standard_error(fd)) {}

void LogOutput::write(std::string_view lines) const {
  std::unique_lock turn(standard_error_turn, std::defer_lock);
  if (is_shared_) turn.lock();
  while (!lines.empty()) {
    const ssize_t count = ::write(fd_, lines.data(), lines.size());
    if (count < 0 && errno != EINTR) return;
    lines.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

}  // namespace mm
