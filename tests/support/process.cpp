#include "tests/support/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>

#include "common/text.h"
#include "tests/support/wait.h"

namespace mm::test {
namespace {

// Unlike a pipe, it never fills up and needs no thread to drain it.
Descriptor memory_file(std::string_view content = "") {
  Descriptor file(checked(::memfd_create("stream", MFD_CLOEXEC), "memfd_create"));
  checked(static_cast<int>(::pwrite(file.get(), content.data(), content.size(), 0)), "pwrite");
  checked(::fcntl(file.get(), F_SETFL, O_APPEND), "fcntl");
  return file;
}

std::string contents(const Descriptor& file) {
  struct stat status{};
  checked(::fstat(file.get(), &status), "fstat");
  std::string text(static_cast<std::size_t>(status.st_size), '\0');
  checked(static_cast<int>(::pread(file.get(), text.data(), text.size(), 0)), "pread");
  return text;
}

Words command_line(const Command& command) {
  const char* path = std::getenv("PATH");
  // The system's programs come first, since its Python is the one that has python3-requests.
  Words words = {"/usr/bin/env", "-i", std::string("PATH=/usr/bin:") + (path ? path : "/bin"),
                 "HOME=" + command.home.string(), "TMPDIR=" + command.home.string()};
  for (const char* name :
       {"ASAN_OPTIONS", "LSAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS", "LD_LIBRARY_PATH"}) {
    if (const char* value = std::getenv(name)) words.push_back(std::string(name) + '=' + value);
  }
  words.insert(words.end(), command.environment.begin(), command.environment.end());
  words.insert(words.end(), command.words.begin(), command.words.end());
  return words;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  constexpr std::size_t excerpt = 300;
  return stream << "exit code " << outcome.exit_code
                << "\nstdout: " << printable(outcome.out.substr(0, excerpt))
                << "\nstderr: " << outcome.err;
}

Process::Process(const Command& command) : out_(memory_file()), err_(memory_file()) {
  const Descriptor input = memory_file(command.input);
  Words words = command_line(command);
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  const pid_t parent = ::getpid();
  id_ = checked(::fork(), "fork");
  // A group of its own lets the child's children be ended with it. Both sides ask, since either
  // may run first.
  ::setpgid(id_, id_);
  if (id_ != 0) return;

  // Other threads may have held locks at the fork, so nothing here allocates.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGPIPE, SIG_DFL);
  ::dup2(input.get(), STDIN_FILENO);
  ::dup2(out_.get(), STDOUT_FILENO);
  ::dup2(err_.get(), STDERR_FILENO);
  if (::getppid() == parent && ::chdir(command.home.c_str()) == 0) {
    ::execv(arguments.front(), arguments.data());
  }
  ::_exit(127);
}

Process::~Process() { kill_and_reap(); }

bool Process::has_exited() {
  int status = 0;
  if (!wait_status_ && ::waitpid(id_, &status, WNOHANG) == id_) wait_status_ = status;
  return wait_status_.has_value();
}

void Process::signal(int number) {
  if (!has_exited()) ::kill(id_, number);
}

std::string Process::out() const { return contents(out_); }
std::string Process::err() const { return contents(err_); }

Outcome Process::wait() {
  const bool in_time = eventually([this] { return has_exited(); });
  kill_and_reap();
  const int status = *wait_status_;
  return {.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          .out = out(),
          .err = err() + (in_time ? "" : "\n(killed, because it did not exit in time)")};
}

void Process::kill_and_reap() {
  if (has_exited()) return;
  ::kill(-id_, SIGKILL);
  int status = 0;
  ::waitpid(id_, &status, 0);
  wait_status_ = status;
}

Outcome run(const Command& command) { return Process(command).wait(); }

}  // namespace mm::test
