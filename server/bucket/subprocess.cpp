#include "server/bucket/subprocess.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "common/file.h"
#include "common/units.h"

namespace mm {
namespace {

constexpr std::size_t max_output_size = 1 * mib;

// In a process group of its own, so that its children can be ended with it. Returns an errno value.
int start(pid_t& child, std::string& command, const Fd& output) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);

  std::string shell = "/bin/sh";
  std::string flag = "-c";
  const std::array<char*, 4> words = {shell.data(), flag.data(), command.data(), nullptr};
  const int failure =
      posix_spawn(&child, shell.c_str(), &files, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return failure;
}

// Nothing if it does not end in time, or is too long.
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

Result<std::string> output_of(std::string command, Duration patience, const std::stop_token& stop) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return disk_error(errno, "make a pipe for", "/bin/sh");
  const Fd reading(ends[0]);
  pid_t child = 0;
  const int failure = start(child, command, Fd(ends[1]));
  if (failure != 0) return disk_error(failure, "run", "/bin/sh");

  std::optional<std::string> output = read_to_end(reading, now() + patience, stop);
  if (!output) ::kill(-child, SIGKILL);
  int status = 0;
  ::waitpid(child, &status, 0);
  if (output && status == 0) return std::move(*output);
  return invalid(output
                     ? fmt::format("it failed with status {}",
                                   WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status))
                     : fmt::format("it did not end within {}", format_duration(patience)),
                 "run it by hand to see why");
}

}  // namespace mm
