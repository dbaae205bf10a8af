// The only file that knows CLI11, which is slow to compile.

#include "cli/command_line.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <map>

#include "cli/command.h"
#include "cli/output.h"
#include "common/text.h"
#include "common/version.h"

namespace mm::cli {
namespace {

constexpr std::string_view exit_codes =
    "Exit codes: 0 done; 1 the answer is no; 2 bad input; 3 it could not be done.";

struct Binding {
  const Command* command = nullptr;
  CLI::App* app = nullptr;
  std::map<std::string_view, CLI::Option*> parameters;
  std::map<std::string_view, CLI::Option*> settings;
};

CLI::Option* declare(CLI::App& app, const Parameter& parameter) {
  const std::string name(parameter.name);
  const std::string help(parameter.help);
  const bool is_positional = !name.starts_with('-');
  if (!is_positional && parameter.value_name.empty()) return app.add_flag(name, help);

  CLI::Option* option = app.add_option(name, CLI::callback_t(), help);
  option->type_name(std::string(parameter.value_name))->required(parameter.required);
  if (is_positional && parameter.repeatable) option->expected(1, -1)->allow_extra_args();
  if (parameter.value_name.starts_with('[')) option->expected(0, 1);
  if (parameter.repeatable) option->take_all();
  if (!is_positional && !parameter.repeatable) option->take_last();
  return option;
}

void declare_settings(Binding& binding) {
  for (const Option& option : options()) {
    const std::string flag = fmt::format("--{}", option.name);
    if (!option.is_flag || binding.app->get_option_no_throw(flag) != nullptr) continue;
    CLI::Option* declared =
        declare(*binding.app, {flag, option.value_name, option.help, false, option.repeatable});
    const bool is_shown = binding.command->scope == Scope::server || option.name == "data-dir" ||
                          option.name == "config";
    declared->group(is_shown ? "Settings" : "");
    binding.settings[option.name] = declared;
  }
}

// "map import" is a subcommand of "map", which is made when it is first needed.
CLI::App* make_subcommand(CLI::App& root, const Command& command) {
  const auto [first, second] = cut(command.name, ' ');
  if (second.empty()) return root.add_subcommand(std::string(first), std::string(command.summary));
  const auto groups =
      root.get_subcommands([name = first](CLI::App* app) { return app->get_name() == name; });
  CLI::App* group = groups.empty() ? root.add_subcommand(std::string(first)) : groups.front();
  const std::string before = group->get_description();
  group->description(fmt::format("{}{}", before.empty() ? "Subcommands: " : before + ", ", second));
  return group->require_subcommand(1)->add_subcommand(std::string(second),
                                                      std::string(command.summary));
}

Binding bind(CLI::App& root, const Command& command) {
  Binding binding{&command, make_subcommand(root, command)};
  binding.app->footer(fmt::format("Example:\n  {}\n\n{}", command.example, exit_codes));
  for (const Parameter& parameter : parameters_of(command)) {
    binding.parameters[parameter.name] = declare(*binding.app, parameter);
  }
  if (command.scope != Scope::alone) declare_settings(binding);
  return binding;
}

GivenOptions given(const std::map<std::string_view, CLI::Option*>& declared) {
  GivenOptions values;
  for (const auto& [name, option] : declared) {
    if (option->count() != 0) values.emplace(name, option->reduced_results());
  }
  return values;
}

// CLI11 would split a word such as "[a,b]", so it never sees the command that `run` is given.
int count_own_words(std::span<const char* const> words) {
  const auto is_end = [](std::string_view word) { return word == "--"; };
  const bool has_command = words.size() > 1 && words[1] == std::string_view("run");
  return static_cast<int>((has_command ? std::ranges::find_if(words, is_end) : words.end()) -
                          words.begin());
}

int run(const Binding& binding, std::span<const char* const> rest) {
  Arguments arguments{given(binding.parameters), given(binding.settings)};
  for (std::size_t at = 1; at < rest.size(); ++at)
    arguments.values["COMMAND"].emplace_back(rest[at]);
  const Result<Exit> done = binding.command->run(arguments);
  if (done) return static_cast<int>(*done);
  print_error(arguments, done.error());
  return static_cast<int>(exit_for(done.error()));
}

}  // namespace

int run_command_line(int count, const char* const* arguments) {
  CLI::App root("A caching proxy and mirror that keeps CI green when model links die or change.",
                "modelmirror");
  root.set_version_flag("--version", fmt::format("modelmirror {}", version()));
  root.require_subcommand(0, 1);
  const std::vector<Command> commands = all_commands();
  std::vector<Binding> bindings;
  bindings.reserve(commands.size());
  for (const Command& command : commands) bindings.push_back(bind(root, command));

  const std::span words(arguments, count);
  const int own_words = count_own_words(words);
  try {
    root.parse(own_words, arguments);
  } catch (const CLI::ParseError& error) {
    return static_cast<int>(root.exit(error) == 0 ? Exit::success : Exit::bad_input);
  }
  for (const Binding& binding : bindings) {
    if (binding.app->parsed()) return run(binding, words.subspan(own_words));
  }
  fmt::print(stderr, "{}", root.help());
  return static_cast<int>(Exit::bad_input);
}

}  // namespace mm::cli
