#include "common/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

namespace mm {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

}  // namespace

int spawn_process(pid_t& child, Spawn spawn) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  if (spawn.output) {
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, spawn.input.c_str(), O_RDONLY, 0);
    if (!spawn.errors.empty())
      posix_spawn_file_actions_addopen(&files, STDERR_FILENO, spawn.errors.c_str(),
                                       O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&files, *spawn.output, STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  }

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGPIPE);
  sigaddset(&signals, SIGXFSZ);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  constexpr short flags = POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
  posix_spawnattr_setflags(&attributes, spawn.output ? flags | POSIX_SPAWN_SETPGROUP : flags);

  const int failure = posix_spawnp(
      &child, spawn.words.front().c_str(), &files, &attributes, pointers_to(spawn.words).data(),
      spawn.environment ? pointers_to(*spawn.environment).data() : environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return failure;
}

int exit_code_of(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

}  // namespace mm
