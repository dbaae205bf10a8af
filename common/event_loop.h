#pragma once

#include <optional>
#include <thread>

#include "common/task.h"

namespace mm {

// An io_context and the one thread that runs it.
class EventLoop {
 public:
  EventLoop();
  EventLoop(const EventLoop&) = delete;
  // Unfinished tasks are destroyed where they stand.
  ~EventLoop();

  [[nodiscard]] Executor executor() { return context_.get_executor(); }

  // Returns once the thread has ended.
  void stop();

 private:
  asio::io_context context_{1};
  std::thread thread_;
};

// Runs a task to its end on the calling thread.
void run_here(Task<> task);

template <class T>
T run_here(Task<T> task) {
  std::optional<T> result;
  const auto keep = [](Task<T> inner, std::optional<T>& into) -> Task<> {
    into.emplace(co_await std::move(inner));
  };
  run_here(keep(std::move(task), result));
  return std::move(result).value();  // NOLINT(bugprone-unchecked-optional-access)
}

}  // namespace mm
