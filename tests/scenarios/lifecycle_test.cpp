#include <csignal>

#include "common/text.h"
#include "tests/support/scenario.h"

namespace mm::test {
namespace {

using Lifecycle = Scenario;

TEST_F(Lifecycle, NothingIsContactedUntilItIsAskedFor) {
  mirror.start_with(map_with_mapping(url, {{"sha256", sha256_hex(model)}}));
  EXPECT_TRUE(has_status(mirror.get("/healthz"), 200));
  mirror.stop();

  EXPECT_EQ(origin.connections(), 0U);
}

TEST_F(Lifecycle, EachRequestIsOneLineOfTheLog) {
  origin.on(path, file(model));
  mirror.start();
  // On one connection, so that the order of the lines is known.
  Connection client = mirror.connect();
  ASSERT_TRUE(delivered(client.ask({.target = url}), model));
  ASSERT_TRUE(mirror.stores(url));
  ASSERT_TRUE(delivered(client.ask({.target = url}), model));

  Words lines;
  ASSERT_TRUE(eventually([&] {
    lines.clear();
    const std::string log = mirror.access_log();
    for (const std::string_view line : split(log, '\n')) {
      if (contains(line, url)) lines.emplace_back(line);
    }
    return lines.size() == 2;
  }));
  EXPECT_TRUE(contains(lines[0], "miss"));
  EXPECT_TRUE(contains(lines[1], "hit"));
  for (const std::string& line : lines) {
    EXPECT_TRUE(contains(line, "127.0.0.1"));
    EXPECT_TRUE(contains(line, std::to_string(model.size())));
  }
}

TEST_F(Lifecycle, SigtermFinishesRunningDownloadsAndClosesIdleConnections) {
  const Gate rest;
  origin.on(path, file(model, {.pause = {{512 * kib, rest}}}));
  mirror.start({"--drain-timeout", "60s"});
  Connection idle = mirror.connect();
  ASSERT_TRUE(has_status(idle.ask({.target = "/healthz"}), 200));
  Connection download = mirror.begin(url);
  ASSERT_EQ(download.read_body(kib).status, 200);

  mirror.signal(SIGTERM);
  EXPECT_EQ(idle.wire().read_some(1), "");
  EXPECT_NE(name_of(idle.wire().ending()), "timed out");
  rest.open();

  EXPECT_TRUE(delivered(download.finish(), model));
  download.hang_up();
  mirror.await_clean_exit();
  EXPECT_TRUE(contains(mirror.access_log(), url));
  mirror.start({"--offline"});
  EXPECT_TRUE(delivered(mirror.get(url), model));
}

TEST_F(Lifecycle, ADownloadThatOutlastsTheDrainIsAbortedAndResumedLater) {
  const Gate never;
  origin.on(path, file(model, {.pause = {{768 * kib, never}}}));
  mirror.start({"--drain-timeout", "1s"});
  Connection download = mirror.begin(url);
  ASSERT_EQ(download.read_body(700 * kib).status, 200);

  mirror.stop();
  EXPECT_TRUE(failed_visibly(download.finish()));

  origin.on(path, file(model));
  mirror.start();
  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_LT(origin.body_bytes_sent(), model.size() + 128 * kib);
}

TEST_F(Lifecycle, AClientThatLeavesInMidHitHarmsNobody) {
  const std::string large = weights(16 * mib);
  origin.on(path, file(large));
  mirror.start();

  for (const std::string& target : {url, secure_url}) {
    ASSERT_TRUE(delivered(mirror.get(target), large));
    ASSERT_EQ(mirror.begin(target).read_body(kib).status, 200);
    EXPECT_TRUE(delivered(mirror.get(target), large));
  }
}

TEST_F(Lifecycle, ASecondServerIsRefusedTheDataFolderAndThePort) {
  mirror.start();
  const std::string taken = "127.0.0.1:" + std::to_string(mirror.port());

  const Outcome same_folder =
      mirror.cli({"serve", "--listen", "127.0.0.1:0", "--data-dir", mirror.data_dir()});
  EXPECT_NE(same_folder.exit_code, 0);
  EXPECT_TRUE(contains(same_folder.err, mirror.data_dir().string()));

  const Outcome same_port = mirror.cli({"serve", "--listen", taken, "--data-dir", "second"});
  EXPECT_NE(same_port.exit_code, 0);
  EXPECT_TRUE(contains(same_port.err, taken));
  EXPECT_TRUE(has_status(mirror.get("/healthz"), 200));
}

TEST_F(Lifecycle, FlagsBeatVariablesWhichBeatTheConfigFile) {
  const auto accepts = [&](const std::string& token) {
    return mirror.get("/t/" + token + "/http/zoo.test" + path).status == 200;
  };
  origin.on(path, file(model));
  const std::string config = mirror.scratch().write("config.json", R"({"client-token": "file"})");

  mirror.start({"--config", config});
  EXPECT_TRUE(accepts("file") && !accepts("variable"));
  mirror.environment.emplace_back("MODELMIRROR_CLIENT_TOKEN=variable");
  mirror.restart({"--config", config});
  EXPECT_TRUE(accepts("variable") && !accepts("file"));
  mirror.restart({"--config", config, "--client-token", "flag"});
  EXPECT_TRUE(accepts("flag") && !accepts("variable"));
}

}  // namespace
}  // namespace mm::test
