#pragma once

#include "tests/support/scenario.h"

namespace mm::test {

// Runs commands against the mirror if the test has started it, and else on its data folder.
// Whatever host they ask for, they connect to the origin.
class Commands : public Scenario {
 protected:
  [[nodiscard]] Command command(Words arguments) const;
  Outcome cli(const Words& arguments) const;
  // With --json. The test fails unless it exits so.
  Json json(Words arguments, int exit_code = 0) const;
  // A shell script under `modelmirror run FLAGS`.
  Outcome run_job(Words flags, const std::string& script) const;

  // The files of the folder that commands run in.
  void write(const std::string& name, std::string_view text) const {
    mirror.scratch().write(name, text);
  }
  [[nodiscard]] std::string read(const std::string& name) const;
  [[nodiscard]] bool exists(const std::string& name) const;
  [[nodiscard]] Json mappings_in(const std::string& name) const {
    return Json::parse(read(name)).at("mappings");
  }

  const std::string hash = sha256_hex(model);
  const std::string other_hash = sha256_hex(other_model);
  std::string data_dir = "data";
  Words variables;
};

testing::AssertionResult exited(const Outcome& outcome, int exit_code);
// With that code, and with the text on standard output or error.
testing::AssertionResult exited(const Outcome& outcome, int exit_code, std::string_view text);

}  // namespace mm::test
