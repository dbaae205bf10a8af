#include "common/piped_child.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <array>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <csignal>

#include "common/file.h"
#include "common/units.h"

namespace mm {

struct PipedChild::State {
  asio::posix::basic_stream_descriptor<Executor> output;
  pid_t id = 0;  // 0 once it has been waited for.
  std::array<char, 64 * kib> buffer{};
};

PipedChild::PipedChild(std::unique_ptr<State> state) : state_(std::move(state)) {}
PipedChild::PipedChild(PipedChild&&) noexcept = default;

PipedChild::~PipedChild() {
  if (!state_ || state_->id == 0) return;
  ::kill(-state_->id, SIGKILL);
  wait();
}

Result<PipedChild> PipedChild::start(const Executor& executor, Spawn spawn) {
  const std::string program = spawn.words.front();
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return disk_error(errno, "make a pipe for", program);
  const Fd writing(ends[1]);
  auto state = std::make_unique<State>(State{{executor, ends[0]}});
  spawn.output = writing.get();
  const int failure = spawn_process(state->id, std::move(spawn));
  if (failure != 0) return disk_error(failure, "run", program);
  return PipedChild(std::move(state));
}

Task<std::string_view> PipedChild::read() {
  boost::system::error_code ended;
  auto token = asio::redirect_error(asio::use_awaitable_t<Executor>(), ended);
  const std::size_t count =
      co_await state_->output.async_read_some(asio::buffer(state_->buffer), token);
  co_return std::string_view(state_->buffer.data(), count);
}

int PipedChild::wait() {
  int status = 0;
  ::waitpid(std::exchange(state_->id, 0), &status, 0);
  return exit_code_of(status);
}

}  // namespace mm
