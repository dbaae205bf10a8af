#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <csignal>

#include "cli/command.h"
#include "cli/command_line.h"

namespace {

void prepare_process() {
  // sendfile has no MSG_NOSIGNAL, and a limit on file size should be an error like a full disk.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  spdlog::set_default_logger(spdlog::stderr_logger_mt("modelmirror"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%SZ %l: %v", spdlog::pattern_time_type::utc);
}

}  // namespace

int main(int count, char** arguments) {
  try {
    prepare_process();
    return mm::cli::run_command_line(count, arguments);
  } catch (const std::exception& exception) {
    spdlog::critical("{}", exception.what());
    return static_cast<int>(mm::cli::Exit::failure);
  }
}
