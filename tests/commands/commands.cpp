#include "tests/commands/commands.h"
#include "tests/support/server.h"

namespace mm::test {

Command Commands::command(Words arguments) const {
  const std::filesystem::path& home = mirror.scratch().path();
  arguments.insert(arguments.begin(), program());
  Command made{
      .words = arguments,
      .home = home,
      .environment = {"MODELMIRROR_CONNECT_TO=::127.0.0.1:" + std::to_string(origin.port()),
                      "MODELMIRROR_ALLOW_UPSTREAM=127.0.0.1/32",
                      "MODELMIRROR_UPSTREAM_CA=" + (home / "origin.pem").string(),
                      "MODELMIRROR_DATA_DIR=" + (home / data_dir).string(),
                      std::string("MODELMIRROR_ADMIN_TOKEN=") + Server::admin_token}};
  made.environment.insert(made.environment.end(), variables.begin(), variables.end());
  return made;
}

Outcome Commands::cli(const Words& arguments) const {
  Outcome outcome = run(command(arguments));
  EXPECT_FALSE(contains(outcome.err, "Sanitizer") || contains(outcome.err, "runtime error:"))
      << outcome;
  return outcome;
}

Json Commands::json(Words arguments, int exit_code) const {
  arguments.emplace_back("--json");
  const Outcome outcome = cli(arguments);
  EXPECT_TRUE(exited(outcome, exit_code));
  return Json::parse(outcome.out);
}

Outcome Commands::run_job(Words flags, const std::string& script) const {
  flags.insert(flags.begin(), "run");
  // Without the proxy variables a client would look for the real host, so the job stops instead.
  flags.insert(flags.end(),
               {"--", "sh", "-ec", R"(: "${http_proxy:?}" "${https_proxy:?}"; )" + script});
  return cli(flags);
}

std::string Commands::read(const std::string& name) const {
  return contents_of(mirror.scratch().path() / name);
}

bool Commands::exists(const std::string& name) const {
  return std::filesystem::exists(mirror.scratch().path() / name);
}

testing::AssertionResult exited(const Outcome& outcome, int exit_code) {
  return exited(outcome, exit_code, "");
}

testing::AssertionResult exited(const Outcome& outcome, int exit_code, std::string_view text) {
  if (outcome.exit_code == exit_code && contains(outcome.out + outcome.err, text))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << outcome;
}

}  // namespace mm::test
