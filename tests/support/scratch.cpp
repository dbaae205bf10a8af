#include "tests/support/scratch.h"

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "tests/support/descriptor.h"

namespace mm::test {

Scratch::Scratch() {
  std::string pattern = std::filesystem::temp_directory_path() / "modelmirror-test-XXXXXX";
  checked(::mkdtemp(pattern.data()) ? 0 : -1, "mkdtemp");
  path_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Scratch::write(const std::string& name, std::string_view content) const {
  const std::filesystem::path draft = path_ / (name + ".draft");
  std::ofstream(draft, std::ios::binary) << content;
  std::filesystem::rename(draft, path_ / name);
  return path_ / name;
}

std::string contents_of(const std::filesystem::path& file) {
  const std::ifstream input(file, std::ios::binary);
  if (!input) throw std::runtime_error("cannot read " + file.string());
  std::ostringstream contents;
  contents << input.rdbuf();
  return std::move(contents).str();
}

}  // namespace mm::test
