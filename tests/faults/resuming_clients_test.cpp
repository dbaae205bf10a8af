#include <thread>

#include "tests/faults/faults.h"

namespace mm::test {
namespace {

Headers from_byte(std::size_t offset) {
  return {{"Range", "bytes=" + std::to_string(offset) + "-"}};
}

// The parameter is whether there is room to store the file.
class WrongStart : public Scenario, public testing::WithParamInterface<bool> {
 protected:
  // Gives how much of the wrong file the client had when it was aborted. Upstream then mends.
  std::size_t download_wrong_bytes() {
    const Gate rest;
    const Headers announced = {{"Repr-Digest", repr_digest(model)}, {"ETag", "\"1\""}};
    origin.on(path, file(other_model, {.headers = announced, .pause = {{512 * kib, rest}}}));
    mirror.start({"--max-size", GetParam() ? "1G" : "1K"});
    Connection client = mirror.begin(url);
    client.read_body(kib);
    rest.open();
    EXPECT_EQ(name_of(client.finish().ending), "aborted");
    origin.on(path, file(model, {.headers = announced}));
    return client.finish().body.size();
  }
};

TEST_P(WrongStart, IsNotGivenTheRightEnd) {
  const std::size_t held = download_wrong_bytes();

  const Reply cold = mirror.get(url, from_byte(held));
  EXPECT_TRUE(has_status(cold, 502));
  EXPECT_TRUE(contains(cold.headers["Proxy-Status"], "failed their check"));
  ASSERT_TRUE(delivered(mirror.get(url, {{"User-Agent", "another"}}), model));
  EXPECT_TRUE(has_status(mirror.get(url, from_byte(held)), 502));
}

TEST_P(WrongStart, HoldsNobodyElseUp) {
  download_wrong_bytes();

  EXPECT_TRUE(delivered(mirror.get(url, {{"Range", "bytes=1000-"}, {"User-Agent", "another"}}),
                        model.substr(1000)));
}

TEST_P(WrongStart, IsForgottenAsTheClientGetsTheFileAgain) {
  download_wrong_bytes();

  Connection client = mirror.connect();
  EXPECT_TRUE(
      delivered(client.ask({"GET", url, {{"Range", "bytes=0-999"}}}), model.substr(0, 1000)));
  EXPECT_TRUE(delivered(client.ask({"GET", url, from_byte(1000)}), model.substr(1000)));
  EXPECT_TRUE(delivered(client.ask({"GET", url, from_byte(5000)}), model.substr(5000)));
}

TEST_P(WrongStart, IsNotForgottenForAResponseThatMayHaveGoneUnread) {
  const std::size_t held = download_wrong_bytes();

  Connection client = mirror.connect();
  EXPECT_TRUE(delivered(client.ask({"GET", url}), model));
  EXPECT_TRUE(
      delivered(client.ask({"GET", url, {{"Range", "bytes=10-19"}}}), model.substr(10, 10)));
  EXPECT_TRUE(has_status(client.ask({"GET", url, from_byte(held)}), 502));
}

TEST_P(WrongStart, IsNotCalledCompleteForBeingLongerThanTheFile) {
  const std::size_t held = download_wrong_bytes();
  origin.on(path, file("short"));

  EXPECT_TRUE(has_status(mirror.get(url, from_byte(held)), 502));
}

TEST_P(WrongStart, IncludesOneThatIsDroppedBeforeItsCheck) {
  const Gate seen;
  const Script breaks = [seen, content = other_model](Exchange& exchange) {
    exchange
        .head(200, {{"Content-Length", std::to_string(content.size())},
                    {"Repr-Digest", repr_digest("other")}})
        .send(content.substr(0, 1000))
        .wait_for(seen)
        .hang_up();
  };
  // Without room, the fill's request is followed by the relay's.
  origin.on(path,
            GetParam() ? in_turn({breaks, reply(404)}) : in_turn({breaks, breaks, reply(404)}));
  mirror.start({"--max-size", GetParam() ? "1G" : "1K"});
  Connection client = mirror.begin(url);
  client.read_body(100);
  seen.open();
  ASSERT_EQ(name_of(client.finish().ending), "aborted");
  origin.on(path, file(model));

  EXPECT_TRUE(has_status(mirror.get(url, from_byte(100)), 502));
}

INSTANTIATE_TEST_SUITE_P(Clients, WrongStart, testing::Bool());

using Resuming = Scenario;

TEST_F(Resuming, WgetDoesNotJoinAWrongSourceToTheNext) {
  const Gate rest;
  origin.on("/wrong", file(other_model, {.pause = {{512 * kib, rest}}}));
  origin.on("/right", file(model));
  const Words sources = {"http://cdn.test/wrong", "http://bucket.test/right"};
  mirror.start_with(map_with_mapping(url, {{"sha256", sha256_hex(model)}, {"sources", sources}}));
  const fs::path saved = mirror.scratch().path() / "saved";
  const std::jthread opener([&] {
    EXPECT_TRUE(eventually([&] { return fs::exists(saved) && fs::file_size(saved) != 0; }));
    rest.open();
  });

  const Outcome wget = mirror.job("wget --tries 3 --waitretry 0 -O " + saved.string() + " " + url);
  EXPECT_NE(wget.exit_code, 0) << wget;
}

TEST_F(Resuming, TheStartOfOneVersionIsNotGivenTheEndOfTheNext) {
  const Gate seen;
  const Script breaks = [seen, content = model](Exchange& exchange) {
    exchange.head(200, {{"Content-Length", std::to_string(content.size())}, {"ETag", "\"1\""}})
        .send(content.substr(0, 300'000))
        .wait_for(seen)
        .hang_up();
  };
  origin.on(path, in_turn({breaks, file(other_model)}));
  mirror.start();
  Connection client = mirror.begin(url);
  client.read_body(kib);
  seen.open();
  ASSERT_EQ(name_of(client.finish().ending), "aborted");

  EXPECT_TRUE(failed_visibly(mirror.get(url, from_byte(client.finish().body.size()))));
  EXPECT_TRUE(delivered(mirror.get(url), other_model));
}

}  // namespace
}  // namespace mm::test
