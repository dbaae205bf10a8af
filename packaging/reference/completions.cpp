#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/encoding.h"
#include "common/text.h"
#include "packaging/reference/reference.h"

namespace mm::reference {
namespace {

constexpr std::string_view bash_frame = R"(_modelmirror() {{
  local word=$2 previous=$3 name="" words="" files="" folders="" others="" paths="" at
  ((COMP_CWORD > 1)) && name=${{COMP_WORDS[1]}}
  case $name in {groups}) ((COMP_CWORD > 2)) && name+=" ${{COMP_WORDS[2]}}" ;; esac
  case $name in
{cases}  esac

  COMPREPLY=()
  for ((at = 2; at < COMP_CWORD; at++)); do
    if [[ $name == run && ${{COMP_WORDS[at]}} == -- ]]; then
      ((at + 1 == COMP_CWORD)) && mapfile -t COMPREPLY < <(compgen -c -- "$word") && return
      words="" files="" folders="" others=""
    fi
  done
  # The shell makes three words of --flag=value.
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  if [[ " $others " == *" $previous "* ]]; then
    return
  elif [[ " $folders " == *" $previous "* ]]; then
    compopt -o dirnames 2>/dev/null
  elif [[ " $files " == *" $previous "* || ($paths && $word != -*) ]]; then
    compopt -o default 2>/dev/null
  else
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
  fi
}}
complete -F _modelmirror modelmirror
)";

constexpr std::string_view zsh_frame = R"(#compdef modelmirror

local name=
local -a choices
if ((CURRENT > 2)); then name=$words[2]; shift words; ((CURRENT--)); fi
case $name in
  ({groups}) if ((CURRENT > 2)); then name+=" $words[2]"; shift words; ((CURRENT--)); fi ;;
esac
case $name in
{cases}esac
)";

constexpr std::string_view fish_frame = R"(function __modelmirror_at --argument-names name
    set -l words (commandline -opc)
    set -l found "$words[2]"
    if contains -- "$found" {groups}
        set found (string join -- ' ' $words[2..3])
    end
    test "$found" = "$name"
end

complete -c modelmirror -f
{lines})";

std::string groups(std::string_view separator) {
  std::vector<std::string> names;
  for (const Menu& menu : menus()) {
    if (!menu.before.empty()) names.push_back(menu.before);
  }
  return fmt::format("{}", fmt::join(names, separator));
}

std::string with_backslashes(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char c : text) {
    if (c == '\\' || special.find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

// Those with such a value, or all.
std::string spellings_of(const cli::Command& command, std::optional<Value> value = {}) {
  std::vector<std::string> spellings;
  for (const Flag& flag : all_flags(command)) {
    if (value && flag.value() != *value) continue;
    spellings.insert(spellings.end(), flag.spellings.begin(), flag.spellings.end());
  }
  return fmt::format("{}", fmt::join(spellings, " "));
}

std::string zsh_value(const Flag& flag) {
  const std::string name = with_backslashes(flag.value_name, ":");
  switch (flag.value()) {
    case Value::none: return "";
    case Value::file: return fmt::format(":{}:_files", name);
    case Value::folder: return fmt::format(":{}:_files -/", name);
    default: return fmt::format(":{}: ", name);
  }
}

std::string zsh_arguments(const cli::Command& command) {
  std::string specifications;
  for (const Flag& flag : all_flags(command)) {
    for (const std::string& spelling : flag.spellings) {
      const bool takes_equals = flag.value() != Value::none && spelling.starts_with("--");
      specifications +=
          " \\\n    " + shell_word(fmt::format("{}{}{}[{}]{}", flag.repeatable ? "*" : "", spelling,
                                               takes_equals ? "=" : "",
                                               with_backslashes(flag.help, "[]"), zsh_value(flag)));
    }
  }
  if (takes_a_command(command)) return specifications + " '*:::command:_normal'";
  return specifications + (takes_paths(command) ? " '*:file:_files'" : " '*:argument:()'");
}

std::string fish_word(std::string_view text) {
  return fmt::format("'{}'", with_backslashes(text, "'"));
}

std::string fish_line(std::string_view name, std::string_view rest) {
  return fmt::format("complete -c modelmirror -n '__modelmirror_at \"{}\"' {}\n", name, rest);
}

std::string fish_flag(const Flag& flag) {
  std::string words;
  for (const std::string& spelling : flag.spellings) {
    words += fmt::format("{} {} ", spelling.starts_with("--") ? "-l" : "-s", trim(spelling, "-"));
  }
  if (flag.value() == Value::file) words += "-r -F ";
  if (flag.value() == Value::folder) words += "-x -a '(__fish_complete_directories)' ";
  if (flag.value() == Value::other) words += "-x ";
  return words + "-d " + fish_word(flag.help);
}

}  // namespace

std::string bash_completion() {
  std::string cases;
  for (const Menu& menu : menus()) {
    std::vector<std::string_view> words;
    words.reserve(menu.choices.size());
    for (const Choice& choice : menu.choices) words.emplace_back(choice.word);
    cases += fmt::format("    '{}') words='{}' ;;\n", menu.before, fmt::join(words, " "));
  }
  for (const cli::Command& command : cli::all_commands()) {
    cases += fmt::format("    '{}') words='{}' files='{}' folders='{}' others='{}' paths={} ;;\n",
                         command.name, spellings_of(command), spellings_of(command, Value::file),
                         spellings_of(command, Value::folder), spellings_of(command, Value::other),
                         takes_paths(command) ? "yes" : "");
  }
  return fmt::format(bash_frame, fmt::arg("groups", groups("|")), fmt::arg("cases", cases));
}

std::string zsh_completion() {
  std::string cases;
  for (const Menu& menu : menus()) {
    cases += fmt::format("  ('{}') choices=(\n", menu.before);
    for (const Choice& choice : menu.choices) {
      cases += fmt::format("    {}\n", shell_word(choice.word + ":" + choice.help));
    }
    cases += "  ); _describe command choices ;;\n";
  }
  for (const cli::Command& command : cli::all_commands()) {
    cases += fmt::format("  ('{}') _arguments -S{} ;;\n", command.name, zsh_arguments(command));
  }
  return fmt::format(zsh_frame, fmt::arg("groups", groups("|")), fmt::arg("cases", cases));
}

std::string fish_completion() {
  std::string lines;
  for (const Menu& menu : menus()) {
    for (const Choice& choice : menu.choices) {
      lines +=
          fish_line(menu.before, fmt::format("-a {} -d {}", choice.word, fish_word(choice.help)));
    }
  }
  for (const cli::Command& command : cli::all_commands()) {
    for (const Flag& flag : all_flags(command)) lines += fish_line(command.name, fish_flag(flag));
    if (takes_paths(command)) lines += fish_line(command.name, "-F");
  }
  return fmt::format(fish_frame, fmt::arg("groups", groups(" ")), fmt::arg("lines", lines));
}

}  // namespace mm::reference
