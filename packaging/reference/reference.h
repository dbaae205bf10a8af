#pragma once

#include <string>
#include <vector>

#include "cli/command.h"

namespace mm::reference {

enum class Value : std::uint8_t { none, file, folder, other };

struct Flag {
  std::vector<std::string> spellings;  // "-o" and "--output"
  std::string value_name;
  std::string help;
  bool repeatable = false;

  [[nodiscard]] Value value() const;
};

// A word that may come next, such as "serve" at the start or "import" after "map".
struct Choice {
  std::string word;
  std::string help;
};

// The choices after `before`, which is empty or the name of a group.
struct Menu {
  std::string before;
  std::vector<Choice> choices;
};

bool is_positional(const cli::Parameter& parameter);
bool takes_paths(const cli::Command& command);
bool takes_a_command(const cli::Command& command);

std::vector<Flag> own_flags(const cli::Command& command);
// Its own, the settings that it takes, and --help.
std::vector<Flag> all_flags(const cli::Command& command);
// The first is that of the start.
std::vector<Menu> menus();

std::string man_page();
std::string bash_completion();
std::string zsh_completion();
std::string fish_completion();

}  // namespace mm::reference
