#include <sys/resource.h>

#include "tests/faults/faults.h"

namespace mm::test {
namespace {

class Limits : public Stocked {
 protected:
  [[nodiscard]] Connection send_raw(const std::string& bytes) const {
    Connection connection = mirror.connect();
    connection.wire().write(bytes);
    return connection;
  }

  [[nodiscard]] Connection idle_client() const {
    Connection connection = mirror.connect();
    EXPECT_TRUE(has_status(connection.ask({.target = "/healthz"}), 200));
    return connection;
  }

  [[nodiscard]] bool recovers() const {
    return eventually([this] { return mirror.get("/healthz").status == 200; });
  }

  const std::string admin_field =
      std::string("Authorization: Bearer ") + Server::admin_token + "\r\n";
};

TEST_F(Limits, OnTheHeader) {
  mirror.start();

  EXPECT_TRUE(has_status(mirror.get("/healthz", {{"Note", std::string(30 * kib, 'x')}}), 200));
  EXPECT_TRUE(has_status(mirror.get("/healthz", {{"Note", std::string(33 * kib, 'x')}}), 431));
  EXPECT_TRUE(has_status(mirror.get("/healthz", {{"Note", std::string(mib, 'x')}}), 431));
  std::string endless = "GET /healthz HTTP/1.1\r\n";
  while (endless.size() < 40 * kib) endless += "a: b\r\n";
  EXPECT_TRUE(has_status(send_raw(endless).finish(), 431));
}

TEST_F(Limits, OnTheUrl) {
  mirror.start();

  const std::string start = url_of(0) + "?";
  EXPECT_TRUE(delivered(mirror.get(start + std::string(15 * kib, 'x')), content_of(0)));
  EXPECT_TRUE(has_status(mirror.get(start + std::string(17 * kib, 'x')), 414));
  EXPECT_TRUE(has_status(mirror.get(start + std::string(mib, 'x')), 414));
}

TEST_F(Limits, OnAnAdminBodyEvenBeforeItIsSent) {
  mirror.start();
  const std::string head = "POST /api/v1/mappings HTTP/1.1\r\nHost: a\r\n" + admin_field;

  EXPECT_TRUE(has_status(send_raw(head + "Content-Length: 9999999999\r\n\r\n").finish(), 413));
  const std::string chunks = chunk(std::string(2 * mib, ' '));
  EXPECT_TRUE(
      has_status(send_raw(head + "Transfer-Encoding: chunked\r\n\r\n" + chunks).finish(), 413));
}

TEST_F(Limits, OnTheDepthOfJson) {
  mirror.start();

  const Reply refused =
      mirror.ask({"POST",
                  "/api/v1/mappings",
                  {{"Authorization", std::string("Bearer ") + Server::admin_token}},
                  std::string(500 * kib, '[')});
  EXPECT_TRUE(has_status(refused, 400));
  EXPECT_TRUE(contains(refused.body, "64 deep"));
}

TEST_F(Limits, OnTheMap) {
  const std::string map = mirror.scratch().write("large.json", "{}");
  fs::resize_file(map, 65 * mib);

  const Outcome refused = command({"serve", "--listen", "127.0.0.1:0", "--map", map});
  EXPECT_NE(refused.exit_code, 0);
  EXPECT_TRUE(contains(refused.err, "64 MiB"));
}

TEST_F(Limits, OnConnections) {
  mirror.start({"--max-connections", "2"});
  Connection first = idle_client();
  const Connection second = idle_client();

  const Reply refused = mirror.get("/healthz");
  EXPECT_TRUE(has_status(refused, 503));
  EXPECT_TRUE(contains(refused.headers["Proxy-Status"], "--max-connections"));
  first.hang_up();
  EXPECT_TRUE(recovers());
}

TEST_F(Limits, OnFills) {
  const Gate rest;
  origin.on(path, file(model, {.pause = {{9000, rest}}}));
  mirror.start({"--max-fills", "1"});
  store({0});
  ASSERT_TRUE(eventually([&] { return mirror.list("/fills").empty(); }));
  Connection first = mirror.begin(url);
  ASSERT_EQ(first.read_body(kib).status, 200);

  const Reply refused = mirror.get(url_of(1));
  EXPECT_TRUE(has_status(refused, 503));
  EXPECT_TRUE(contains(refused.body, "--max-fills"));
  EXPECT_TRUE(delivered(mirror.get(url_of(0)), content_of(0)));
  EXPECT_EQ(mirror.begin(url).read_body(kib).status, 200);
  rest.open();
  EXPECT_TRUE(delivered(first.finish(), model));
}

TEST_F(Limits, OnIdleTimeWhereverAClientStops) {
  mirror.start({"--idle-timeout", "500ms"});
  std::vector<Connection> clients;
  clients.push_back(mirror.connect());
  clients.push_back(idle_client());
  clients.push_back(send_raw("GET /healthz HT"));
  clients.push_back(send_raw("POST /api/v1/mappings HTTP/1.1\r\nHost: a\r\n" + admin_field +
                             "Content-Length: 10\r\n\r\n{"));
  clients.push_back(mirror.tunnel("zoo.test:443"));
  clients.back().wire().write("\x16\x03\x01");

  for (Connection& client : clients) {
    while (!client.wire().read_some(kib).empty()) {
    }
    EXPECT_NE(client.wire().ending(), Ending::timed_out);
  }
}

TEST_F(Limits, AHeaderThatTricklesDoesNotRenewItsTime) {
  mirror.start({"--idle-timeout", "500ms"});
  Connection client = send_raw("GET /healthz HTTP/1.1\r\nNote: ");

  EXPECT_TRUE(eventually([&] { return !client.wire().write("x"); }));
}

TEST_F(Limits, AClientThatStopsReadingLosesItsPlace) {
  origin.on(path, file(weights(24 * mib)));
  mirror.start({"--idle-timeout", "500ms"});
  Connection client = mirror.begin(url);

  ASSERT_TRUE(eventually([&] { return contains(mirror.access_log(), "aborted"); }));
  EXPECT_TRUE(failed_visibly(client.finish()));
}

TEST_F(Limits, AmbiguousFramingIsRefusedAndEndsTheConnection) {
  mirror.start();
  const std::string post = "POST http://other.test/upload HTTP/1.1\r\nHost: other.test\r\n";
  const std::string hidden = "0\r\n\r\nGET " + url_of(0) + " HTTP/1.1\r\nHost: zoo.test\r\n\r\n";

  for (const std::string& head : Words{
           post + "Content-Length: 5\r\nTransfer-Encoding: chunked",
           post + "Transfer-Encoding: gzip\r\nContent-Length: 5",
           post + "Transfer-Encoding: gzip",
           post + "Transfer-Encoding: chunked, gzip",
           post + "Transfer-Encoding: gzip, chunked",
           post + "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked",
           post + "Transfer-Encoding : chunked",
           post + "Content-Length: 5\r\nContent-Length: 6",
           post + "Content-Length: 5, 5",
           post + "Content-Length: +5",
           post + "Content-Length: 99999999999999999999",
           post + "Note: a\nContent-Length: 5",
           post + "Host: zoo.test",
           "POST http://other.test/upload HTTP/1.0\r\nTransfer-Encoding: chunked",
           "GET /healthz HTTP/1.1\r\nNote: no host",
       }) {
    Connection client = send_raw(std::string(head).append("\r\n\r\n").append(hidden));
    EXPECT_TRUE(has_status(client.finish(), 400)) << head;
    EXPECT_EQ(client.wire().read_some(kib), "") << head;
  }
  EXPECT_TRUE(origin.requests().empty());
}

TEST_F(Limits, LinesThatEndWithoutACarriageReturnAreRefusedAtOnce) {
  mirror.start();

  EXPECT_TRUE(has_status(send_raw("GET /healthz HTTP/1.1\nHost: a\n\n").finish(), 400));
  EXPECT_TRUE(has_status(send_raw("GET /healthz HTTP/1.1\r\nHost: a\n\n").finish(), 400));
}

TEST_F(Limits, AChunksHeaderAndTrailersCannotGrowForEverOrAddAField) {
  mirror.start();
  const std::string head =
      "POST /api/v1/mappings HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n";
  const std::string endless(mib, 'x');

  EXPECT_TRUE(has_status(send_raw(head + admin_field + "\r\n1;" + endless).finish(), 400));
  EXPECT_TRUE(has_status(send_raw(head + admin_field + "\r\n0\r\nA: " + endless).finish(), 400));
  EXPECT_TRUE(has_status(send_raw(head + "\r\n0\r\n" + admin_field + "\r\n").finish(), 401));
}

TEST_F(Limits, RunningOutOfDescriptorsShedsLoadAndRecovers) {
  mirror.start();
  store({0});
  mirror.limit(RLIMIT_NOFILE, 100);

  std::vector<Connection> crowd;
  int turned_away = 0;
  for (int count = 0; count < 150; ++count) {
    crowd.push_back(mirror.connect());
    if (crowd.back().ask({.target = "/healthz"}).status == 503) ++turned_away;
  }
  EXPECT_GE(turned_away, 50);
  const Reply miss = crowd.front().ask({.target = url_of(1)});
  EXPECT_TRUE(miss.status == 503 || delivered(miss, content_of(1))) << miss;

  crowd.clear();
  EXPECT_TRUE(eventually([&] { return delivered(mirror.get(url_of(2)), content_of(2)); }));
  store({0, 1});
}

TEST_F(Limits, TheFirstFillSurvivesAnyShortageOfDescriptors) {
  for (unsigned spare = 0; spare < 6; ++spare) {
    mirror.start();
    Connection client = mirror.connect();
    ASSERT_EQ(client.ask({.target = "/readyz"}).status, 200);
    const fs::directory_iterator open("/proc/" + std::to_string(mirror.process_id()) + "/fd");
    mirror.limit(RLIMIT_NOFILE, std::distance(begin(open), end(open)) + spare);

    const Reply miss = client.ask({.target = url_of(spare)});
    EXPECT_TRUE(miss.status == 503 || delivered(miss, content_of(spare))) << spare << miss;
    client.hang_up();
    mirror.crash();
  }
}

TEST_F(Limits, HitsDoNotUseUpTheDescriptorsThemselves) {
  origin.on(path, [](Exchange& exchange) {
    exchange.reply(200, weights(65 * kib) + exchange.request().target);
  });
  mirror.start();
  mirror.limit(RLIMIT_NOFILE, 128);

  for (int count = 0; count < 130; ++count) {
    const std::string target = url + "?" + std::to_string(count);
    ASSERT_EQ(mirror.get(target).status, 200) << count;
    ASSERT_TRUE(mirror.stores(target));
    ASSERT_EQ(mirror.get(target).status, 200) << count;
  }
}

}  // namespace
}  // namespace mm::test
