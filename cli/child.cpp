#include "cli/child.h"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include <cstdlib>
#include "cli/output.h"
#include "common/process.h"
#include "common/text.h"

namespace mm::cli {
namespace {

sigset_t set_of(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

sigset_t held_signals() {
  return set_of({SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2});
}

// A pending stop signal, or a negative number if there is none. Does not wait.
int take_stop_signal() {
  const sigset_t signals = set_of({SIGHUP, SIGINT, SIGQUIT, SIGTERM});
  const timespec no_time{};
  return sigtimedwait(&signals, nullptr, &no_time);
}

std::vector<std::string> environment_with(const std::vector<Variable>& variables) {
  std::vector<std::string> lines;
  for (char** line = environ; *line != nullptr; ++line) {
    if (std::ranges::count(variables, cut(*line, '=').first, &Variable::name) == 0)
      lines.emplace_back(*line);
  }
  for (const Variable& variable : variables) lines.push_back(variable.name + "=" + variable.value);
  return lines;
}

}  // namespace

void hold_signals_for_child() {
  std::ignore = std::signal(SIGCHLD, SIG_DFL);
  const sigset_t signals = held_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

int run_child(const std::vector<std::string>& words, const std::vector<Variable>& variables) {
  pid_t child = 0;
  if (const int failure = spawn_process(child, {words, environment_with(variables)});
      failure != 0) {
    print_note(fmt::format("error: cannot run {}: {}", words.front(),
                           std::generic_category().message(failure)));
    return failure == ENOENT ? 127 : 126;
  }
  const sigset_t signals = held_signals();
  int status = 0;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t info{};
    const int signal = sigwaitinfo(&signals, &info);
    // The terminal has sent its Ctrl-C to the child too.
    const bool is_from_keyboard = info.si_code == SI_KERNEL && signal != SIGHUP;
    if (signal > 0 && signal != SIGCHLD && !is_from_keyboard) ::kill(child, signal);
  }
  // A signal to the whole process group that has ended the child must not also stop us.
  for (bool has_more = status != 0; has_more;) has_more = take_stop_signal() > 0;
  return exit_code_of(status);
}

Periodic stop_on_signal(fs::path temporary_folder) {
  return {50ms, [folder = std::move(temporary_folder)](const std::stop_token& /*stop*/) {
            const int signal = take_stop_signal();
            if (signal <= 0) return;
            std::error_code ignored;
            fs::remove_all(folder, ignored);
            std::_Exit(128 + signal);
          }};
}

}  // namespace mm::cli
