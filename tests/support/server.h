#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tests/support/client.h"
#include "tests/support/origin.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"
#include "tests/support/test_clock.h"

namespace mm::test {

// The program under test. MODELMIRROR names another build, to see a new test fail on an old one.
std::string program();

// The real modelmirror as a child process, and the ways in which its users reach it. Whatever host
// it is asked for, it connects to the origin. Its data outlives a stop and a start.
class Server {
 public:
  static constexpr const char* admin_token = "the-admin-token-of-these-tests";

  explicit Server(const Origin& origin);

  // Returns once it listens, and throws if it never does. The first form keeps the map file as it
  // is; at first that mirrors all of zoo.test.
  void start(const Words& flags = {});
  void start_with(const Json& map, const Words& flags = {});
  // Sends SIGTERM. An unclean exit or a sanitizer's report fails the test.
  void stop();
  void await_clean_exit();
  void restart(const Words& flags = {});
  void crash();
  void signal(int number) { process_->signal(number); }
  // Lowers a limit such as RLIMIT_NOFILE for the rest of this run.
  void limit(int resource, std::uint64_t value) const;
  [[nodiscard]] pid_t process_id() const { return process_->id(); }
  [[nodiscard]] bool is_running() const { return process_.has_value(); }

  void write_map(std::string_view text) const;

  // Call before start(). The mirror gets a clock that the test can move ahead. Timeouts on silence
  // become so long that only a test which sets them runs into them.
  std::shared_ptr<TestClock> use_test_clock();

  // Flags that start() adds. A test may change them first.
  Words connect_flags;
  Words map_flags;
  Words allow_flags;
  Words trust_flags;
  Words environment;

  // A target is a path on the mirror itself, an http:// URL, which is asked of it as a proxy, or
  // an https:// URL, which is asked in a tunnel and must come under the mirror's CA.
  Reply get(const std::string& target, Headers headers = {}) const;
  Reply head(const std::string& target, Headers headers = {}) const;
  Reply ask(Request request) const;
  // Sends the request and reads nothing yet.
  Connection begin(const std::string& target, Headers headers = {}) const;

  [[nodiscard]] Connection connect() const { return Connection(Wire::to(port_)); }
  // Throws if the CONNECT is refused.
  [[nodiscard]] Connection tunnel(const std::string& host_and_port) const;

  // `route` follows /api/v1.
  Reply admin(const std::string& method, const std::string& route) const;
  Reply admin(const std::string& method, const std::string& route, const Json& body) const;
  // The items of a list such as "/fills": all, or those for one URL.
  [[nodiscard]] Json list(const std::string& route, const std::string& url = "") const;
  // Waits until the list has an item for the URL.
  [[nodiscard]] bool lists(const std::string& route, const std::string& url) const;
  [[nodiscard]] bool stores(const std::string& url) const { return lists("/artifacts", url); }

  // Runs shell commands as a CI job would, after setting itself up from /env.sh.
  Outcome job(const std::string& commands) const;
  // Runs `modelmirror ARGUMENTS...` to its end.
  Outcome cli(const Words& arguments, const Words& variables = {}) const;

  [[nodiscard]] std::string url() const;
  [[nodiscard]] std::uint16_t port() const { return port_; }
  [[nodiscard]] const Scratch& scratch() const { return scratch_; }
  [[nodiscard]] std::filesystem::path data_dir() const { return scratch_.path() / "data"; }
  [[nodiscard]] std::filesystem::path blob_path(std::string_view content) const;

  // Of every run so far.
  [[nodiscard]] std::string access_log() const;
  [[nodiscard]] std::string messages() const;

 private:
  [[nodiscard]] Connection open(Request request) const;
  Outcome collect();

  Scratch scratch_;
  std::shared_ptr<TestClock> clock_;
  std::optional<Process> process_;
  std::uint16_t port_ = 0;
  Outcome earlier_runs_;
};

}  // namespace mm::test
