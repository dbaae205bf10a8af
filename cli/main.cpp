#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <csignal>

#include "cli/command.h"
#include "cli/command_line.h"
#include "server/metrics/log.h"

namespace {

void prepare_process() {
  // sendfile has no MSG_NOSIGNAL, and a limit on file size should be an error like a full disk.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  mm::start_logging(mm::LogFormat::text);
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
