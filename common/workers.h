#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <type_traits>

#include "common/task.h"

namespace boost::asio {
class thread_pool;  // NOLINT(readability-identifier-naming)
}

namespace mm {

// Threads for calls that block, so that no event loop has to.
class Workers {
 public:
  // With a niceness, they give way to the other threads.
  explicit Workers(unsigned threads, int niceness = 0);
  ~Workers();

  // Calls the function on a worker and resumes with its result. It sees the arguments
  // themselves, not copies, so the task must be awaited at once.
  template <class Function, class... Args>
  Task<std::invoke_result_t<Function&, Args&...>> run(Function function, Args&&... args) {
    std::optional<std::invoke_result_t<Function&, Args&...>> result;
    const std::function<void()> job = [&] { result.emplace(std::invoke(function, args...)); };
    co_await execute(job);
    co_return std::move(result).value();  // NOLINT(bugprone-unchecked-optional-access)
  }

  // Waits for the calls that have begun, and drops the rest.
  void stop();

 private:
  Task<> execute(const std::function<void()>& job);

  std::unique_ptr<asio::thread_pool> pool_;
  int niceness_;
};

}  // namespace mm
