#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace mm::test {

// A temporary folder that goes, with all that is in it, when this does.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // Replaces the file in one step, so that nobody reads half of it. Returns its path.
  std::string write(const std::string& name, std::string_view content) const;

 private:
  std::filesystem::path path_;
};

// Throws if it cannot be read.
std::string contents_of(const std::filesystem::path& file);

}  // namespace mm::test
