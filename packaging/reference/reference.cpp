#include "packaging/reference/reference.h"

#include <algorithm>

#include "common/text.h"

namespace mm::reference {

Value Flag::value() const {
  if (value_name.empty()) return Value::none;
  if (value_name.starts_with("FILE")) return Value::file;
  return value_name == "DIR" ? Value::folder : Value::other;
}

bool is_positional(const cli::Parameter& parameter) { return !parameter.name.starts_with('-'); }

bool takes_paths(const cli::Command& command) {
  return std::ranges::any_of(command.parameters, [](const cli::Parameter& parameter) {
    return is_positional(parameter) && parameter.name != "URL" && parameter.name != "TEXT";
  });
}

bool takes_a_command(const cli::Command& command) {
  return std::ranges::count(command.parameters, "COMMAND", &cli::Parameter::name) != 0;
}

std::vector<Flag> own_flags(const cli::Command& command) {
  std::vector<Flag> flags;
  for (const cli::Parameter& parameter : parameters_of(command)) {
    if (is_positional(parameter)) continue;
    const std::vector<std::string_view> spellings = split(parameter.name, ',');
    flags.push_back({{spellings.begin(), spellings.end()},
                     std::string(parameter.value_name),
                     std::string(parameter.help),
                     parameter.repeatable});
  }
  return flags;
}

std::vector<Flag> all_flags(const cli::Command& command) {
  std::vector<Flag> flags = own_flags(command);
  for (const Option& option : options()) {
    const std::string spelling = std::string("--").append(option.name);
    const auto is_same = [&](const Flag& flag) { return flag.spellings.back() == spelling; };
    if (command.scope == cli::Scope::alone || !option.is_flag ||
        std::ranges::any_of(flags, is_same)) {
      continue;
    }
    flags.push_back(
        {{spelling}, std::string(option.value_name), std::string(option.help), option.repeatable});
  }
  flags.push_back({{"--help"}, "", "List the flags"});
  return flags;
}

std::vector<Menu> menus() {
  std::vector<Menu> menus(1);
  for (const cli::Command& command : cli::all_commands()) {
    const auto [first, second] = cut(command.name, ' ');
    if (second.empty()) {
      menus.front().choices.push_back({std::string(first), std::string(command.summary)});
      continue;
    }
    auto group = std::ranges::find(menus, first, &Menu::before);
    if (group == menus.end()) {
      menus.front().choices.push_back({std::string(first), "A group of commands"});
      group = menus.insert(menus.end(), {std::string(first)});
    }
    group->choices.push_back({std::string(second), std::string(command.summary)});
  }
  menus.front().choices.push_back({"--help", "List the commands"});
  menus.front().choices.push_back({"--version", "Print the version"});
  return menus;
}

}  // namespace mm::reference
