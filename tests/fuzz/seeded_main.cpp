// Runs a fuzz target without libFuzzer, on inputs that are the same every time: the files of
// NAME_seeds/, changed at random with the words of NAME.dict.

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <random>

#include "common/encoding.h"
#include "common/file.h"
#include "common/text.h"
#include "tests/fuzz/property.h"

namespace {

using Texts = std::vector<std::string>;

constexpr std::size_t rounds = 20'000;

std::string input;

// One "word" a line, with \xNN for any byte that is not plain.
Texts read_dictionary(const std::string& file) {
  Texts words;
  const std::string text = mm::read_text(file).value();
  for (const std::string_view line : mm::split(text, '\n')) {
    std::string& word = words.emplace_back();
    for (std::size_t at = 1; at + 1 < line.size(); ++at) {
      const bool is_escape = line[at] == '\\';
      word += is_escape ? mm::from_hex(line.substr(at + 2, 2)).value().front() : line[at];
      if (is_escape) at += 3;
    }
  }
  return words;
}

Texts read_seeds(const std::string& folder) {
  Texts seeds;
  for (const auto& file : mm::fs::directory_iterator(folder)) {
    seeds.push_back(mm::read_text(file).value());
  }
  std::ranges::sort(seeds);
  return seeds;
}

void change(std::string& text, const Texts& words, std::mt19937& random) {
  const std::size_t at = random() % (text.size() + 1);
  const std::size_t count = 1 + random() % 8;
  switch (random() % 6) {
    case 0: text.erase(at, count); break;
    case 1: text.insert(at, text.substr(at, 4 * count)); break;
    case 2: text.replace(at, 1, 1, static_cast<char>(random())); break;
    case 3: text.replace(at, count, words[random() % words.size()]); break;
    default: text.insert(at, words[random() % words.size()]);
  }
}

void show_input(int /*signal*/) {
  std::ignore = ::write(STDERR_FILENO, input.data(), input.size());
}

}  // namespace

int main(int count, char** arguments) {
  if (count < 2) {
    fmt::print(stderr, "Usage: {} tests/fuzz/NAME [SEED]\n", arguments[0]);
    return 2;
  }
  const std::string name = arguments[1];
  const Texts words = read_dictionary(name + ".dict");
  const Texts seeds = read_seeds(name + "_seeds");
  std::mt19937 random(count > 2 ? mm::parse_number(arguments[2]).value_or(0) : 1);
  std::ignore = std::signal(SIGABRT, show_input);

  for (std::size_t round = 0; round < rounds; ++round) {
    input = seeds[round % seeds.size()];
    for (std::size_t left = random() % 5; left > 0; --left) change(input, words, random);
    LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(input.data()), input.size());
  }
  fmt::print("{} inputs, {} accepted\n", rounds, mm::fuzz::accepted);
  return mm::fuzz::accepted >= rounds / 10 ? 0 : 1;
}
