// The whole server on a disk that fails change N, for every N.

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <cstdlib>
#include "server/app/server.h"
#include "tests/store/faulty_disk.h"
#include "tests/support/scenario.h"

namespace mm::test {
namespace {

class FailingServer : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    spdlog::set_level(spdlog::level::off);
    ::setenv("XDG_STATE_HOME", state_home.path().c_str(), 1);
    for (const char* name : {"/a.bin", "/b.bin", "/mapped.bin"})
      origin.on(name, file(content(name)));
  }

  static std::string content(std::string_view name) { return weights(9000, name[1]); }

  std::unique_ptr<mm::Server> start(Disk& disk, const fs::path& folder, bool offline) {
    const Settings settings{
        .role = Role::job,
        .listen = Endpoint::parse("127.0.0.1:0").value(),
        .data_dir = folder,
        .offline = offline,
        .admin_token = Server::admin_token,
        .store = {.max_size = 20'000, .scrub_rate = 0},
        .upstream = {.allowed = {Cidr::parse("127.0.0.1").value()},
                     .connect_to = {fmt::format("::127.0.0.1:{}", origin.port())}}};
    std::unique_ptr<mm::Server> server = mm::Server::start(settings, {.disk = &disk}).value();
    port = server->settings().listen.port;
    return server;
  }

  [[nodiscard]] Reply get(const std::string& name) const {
    return Connection(Wire::to(port)).ask({.target = "/http/zoo.test" + name});
  }

  [[nodiscard]] Reply add() const {
    return Connection(Wire::to(port))
        .ask({"POST",
              "/api/v1/mappings?wait=true",
              {{"Authorization", std::string("Bearer ") + Server::admin_token}},
              R"({"url": "http://zoo.test/mapped.bin"})"});
  }

  void expect_right_or_failed(const std::string& name) const {
    const Reply reply = get(name);
    EXPECT_TRUE(failed_visibly(reply) || delivered(reply, content(name))) << name << reply;
  }

  const Scratch state_home;
  Origin origin;
  std::uint16_t port = 0;
};

TEST_P(FailingServer, ServesNothingWrongAndLosesNothingThatItAcknowledged) {
  bool has_more = true;
  for (std::size_t failing = 0; has_more && !HasFailure(); ++failing) {
    SCOPED_TRACE(fmt::format("change {}", failing));
    bool is_added = false;
    Image after_power_cut;
    {
      const Scratch folder;
      FaultyDisk disk(folder.path());
      std::unique_ptr<mm::Server> server = start(disk, folder.path(), false);
      disk.before_each([failing, lasts = GetParam()](std::size_t change) {
        if (lasts) return change >= failing ? ENOSPC : 0;
        return change == failing ? EIO : 0;
      });
      expect_right_or_failed("/a.bin");
      const Reply added = add();
      is_added = added.status == 201;
      EXPECT_TRUE(is_added || added.status == 507) << added;
      expect_right_or_failed("/b.bin");
      if (is_added) {
        EXPECT_TRUE(delivered(get("/mapped.bin"), content("/mapped.bin")));
      }
      after_power_cut = disk.after(Crash::power);
      server.reset();
      has_more = disk.changes() > failing;
    }

    const Scratch folder;
    after_power_cut.write_to(folder.path());
    FaultyDisk disk(folder.path());
    const std::unique_ptr<mm::Server> server = start(disk, folder.path(), true);
    for (const char* name : {"/a.bin", "/b.bin"}) expect_right_or_failed(name);
    if (is_added) {
      EXPECT_TRUE(delivered(get("/mapped.bin"), content("/mapped.bin")));
      EXPECT_EQ(add().status, 200);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Store, FailingServer, testing::Bool(),
                         [](const auto& test) { return test.param ? "DiskFull" : "OneError"; });

}  // namespace
}  // namespace mm::test
