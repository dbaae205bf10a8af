#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace mm {

struct Spawn {
  std::vector<std::string> words;                       // The first is looked for on PATH.
  std::optional<std::vector<std::string>> environment;  // "NAME=value". Ours if it is unset.
  // If set, its standard output. It then gets no other descriptor of ours, and has
  // a process group of its own, so that its children can be ended with it.
  std::optional<int> output;
  // With `output`, the files for its standard input and, unless empty, its standard error.
  std::string input = "/dev/null";
  std::string errors;
};

// The child has no signal blocked, and none of those that we ignore. Returns an errno value.
int spawn_process(pid_t& child, Spawn spawn);

// As a shell would give it for a status of waitpid(): 128 + N after signal N.
int exit_code_of(int wait_status);

}  // namespace mm
