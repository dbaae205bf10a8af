#include "server/bucket/subprocess.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "common/file.h"
#include "common/process.h"
#include "common/units.h"

namespace mm {
namespace {

constexpr std::size_t max_output_size = 1 * mib;

// Nothing if the output does not end in time, or is too long.
std::optional<std::string> read_to_end(const Fd& pipe, Instant deadline,
                                       const std::stop_token& stop) {
  std::string output;
  std::array<char, 4 * kib> block{};
  while (now() < deadline && !stop.stop_requested() && output.size() <= max_output_size) {
    pollfd waiting{.fd = pipe.get(), .events = POLLIN};
    if (::poll(&waiting, 1, 100) <= 0) continue;
    const ssize_t count = ::read(pipe.get(), block.data(), block.size());
    if (count == 0) return output;
    if (count > 0) output.append(block.data(), count);
  }
  return std::nullopt;
}

}  // namespace

Result<std::string> output_of(std::string command, Duration timeout, const std::stop_token& stop) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return disk_error(errno, "make a pipe for", "/bin/sh");
  const Fd reading(ends[0]);
  pid_t child = 0;
  const int failure = spawn_process(
      child, {.words = {"/bin/sh", "-c", std::move(command)}, .output = Fd(ends[1]).get()});
  if (failure != 0) return disk_error(failure, "run", "/bin/sh");

  std::optional<std::string> output = read_to_end(reading, now() + timeout, stop);
  if (!output) ::kill(-child, SIGKILL);
  int status = 0;
  ::waitpid(child, &status, 0);
  if (output && status == 0) return std::move(*output);
  return invalid(output ? fmt::format("it failed with status {}", exit_code_of(status))
                        : fmt::format("it did not end within {}", format_duration(timeout)),
                 "run it by hand to see why");
}

}  // namespace mm
