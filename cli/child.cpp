#include "cli/child.h"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include <cstdlib>
#include "cli/output.h"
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

// Does not wait. Negative if there is none.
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

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

// Returns an errno value.
int start(pid_t& child, std::vector<std::string>& words, std::vector<std::string> environment) {
  const sigset_t none = set_of({});
  const sigset_t ignored_here = set_of({SIGPIPE, SIGXFSZ});
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setsigdefault(&attributes, &ignored_here);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  const int failure = posix_spawnp(&child, words.front().c_str(), nullptr, &attributes,
                                   pointers_to(words).data(), pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  return failure;
}

}  // namespace

void hold_signals_for_child() {
  std::ignore = std::signal(SIGCHLD, SIG_DFL);
  const sigset_t signals = held_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

int run_child(std::vector<std::string> words, const std::vector<Variable>& variables) {
  pid_t child = 0;
  if (const int failure = start(child, words, environment_with(variables)); failure != 0) {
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
  // A signal to the whole process group has done its work if it has ended the child.
  for (bool has_more = status != 0; has_more;) has_more = take_stop_signal() > 0;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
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
