#pragma once

#include <memory>

#include "common/process.h"
#include "common/result.h"
#include "common/task.h"

namespace mm {

// A process whose output a coroutine reads. It is killed if it outlives this object.
class PipedChild {
 public:
  // Errc::not_found if there is no such program.
  static Result<PipedChild> start(const Executor& executor, Spawn spawn);
  PipedChild(PipedChild&&) noexcept;
  ~PipedChild();

  // The next piece of its output, valid until the next call; empty at its end.
  Task<std::string_view> read();
  // Its exit code. Call it once the output has ended.
  int wait();

 private:
  struct State;
  explicit PipedChild(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace mm
