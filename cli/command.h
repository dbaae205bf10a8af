#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/result.h"
#include "config/options.h"

namespace mm::cli {

enum class Exit : std::uint8_t {
  success = 0,
  no = 1,         // It ran, and the answer is no: refused, different, damaged or not found.
  bad_input = 2,  // A flag, an argument or a file's content is wrong.
  failure = 3,    // It could not be done: no server, no access, no disk.
};

Exit exit_for(const Error& error);

struct Parameter {
  std::string_view name;  // "--sha256", "-o,--output", or "URL" for a positional one.
  std::string_view
      value_name;  // Empty for a switch or a positional one; "[URL]" if it is optional.
  std::string_view help;
  bool required = false;
  bool repeatable = false;
};

struct Arguments {
  GivenOptions values;    // By the parameter's name.
  GivenOptions settings;  // Those of serve's flags that were given.

  [[nodiscard]] bool has(std::string_view name) const { return values.contains(name); }
  // Empty when it was not given.
  [[nodiscard]] std::string one(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> all(std::string_view name) const;
  [[nodiscard]] bool wants_json() const { return has("--json"); }
  [[nodiscard]] Result<Settings> load_settings() const;
};

// What a command has to do with a mirror, which decides the flags that it gets besides its own.
enum class Scope : std::uint8_t {
  alone,
  client,  // Uses the admin API. Takes serve's flags too, in case it must start its own server.
  server,
};

struct Command {
  std::string_view name;  // "add", or "map import"
  std::string_view summary;
  std::string_view example;
  Scope scope = Scope::alone;
  std::vector<Parameter> parameters;
  Result<Exit> (*run)(const Arguments& arguments) = nullptr;
};

// The command's own parameters, and those that its scope adds.
std::vector<Parameter> parameters_of(const Command& command);

// In the order of the help.
std::vector<Command> all_commands();

}  // namespace mm::cli
