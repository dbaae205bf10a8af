#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "tests/support/descriptor.h"

namespace mm::test {

using Words = std::vector<std::string>;

struct Command {
  Words words;
  std::filesystem::path home;  // Also the working and the temporary folder.
  // "NAME=value". Little else is inherited, so a developer's proxy or git settings have no say.
  Words environment;
  std::string input;
};

struct Outcome {
  int exit_code = 0;  // 128 + N after signal N.
  std::string out;
  std::string err;
};

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

// A child that is killed when this object goes, or when the thread that made it dies.
class Process {
 public:
  explicit Process(const Command& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t id() const { return id_; }
  [[nodiscard]] bool has_exited();
  void signal(int number);

  // What it has written so far.
  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string err() const;

  // Kills a child that takes too long.
  Outcome wait();

 private:
  void kill_and_reap();

  Descriptor out_;
  Descriptor err_;
  pid_t id_ = 0;
  std::optional<int> wait_status_;
};

Outcome run(const Command& command);

}  // namespace mm::test
