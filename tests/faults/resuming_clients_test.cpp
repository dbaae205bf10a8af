
#include "tests/faults/faults.h"

namespace mm::test {
namespace {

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

TEST_P(WrongStart, HoldsUpNobodyWhoOnlyLooks) {
  download_wrong_bytes();

  EXPECT_TRUE(delivered(mirror.get(url, {{"Range", "bytes=1000-1999"}, {"User-Agent", "another"}}),
                        model.substr(1000, 1000)));
  EXPECT_TRUE(delivered(mirror.get(url, {{"Range", "bytes=-8"}}), model.substr(model.size() - 8)));
}

TEST_P(WrongStart, IsRememberedAfterAKill) {
  const std::size_t held = download_wrong_bytes();
  mirror.crash();
  mirror.start({"--max-size", GetParam() ? "1G" : "1K"});

  EXPECT_TRUE(has_status(mirror.get(url, from_byte(held)), 502));
}

TEST_P(WrongStart, IsForgottenAsTheClientGetsTheFileAgain) {
  download_wrong_bytes();

  Connection client = mirror.connect();
  EXPECT_TRUE(
      delivered(client.ask({"GET", url, bytes_between(0, 200 * kib)}), model.substr(0, 200 * kib)));
  EXPECT_TRUE(delivered(client.ask({"GET", url, from_byte(200 * kib)}), model.substr(200 * kib)));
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

TEST_F(Resuming, WgetGetsNothingOfAWrongSource) {
  origin.on("/wrong", file(other_model));
  origin.on("/right", file(model));
  const Words sources = {"http://cdn.test/wrong", "http://bucket.test/right"};
  mirror.start_with(map_with_mapping(url, {{"sha256", sha256_hex(model)}, {"sources", sources}}));
  const fs::path saved = mirror.scratch().path() / "saved";

  EXPECT_EQ(mirror.job("wget --tries 1 -O " + saved.string() + " " + url).exit_code, 0);
  EXPECT_TRUE(contents_of(saved) == model);
}

// The file is revalidated for every request, and the client has its first 1000 bytes.
class ChangedFile : public Scenario {
 protected:
  void SetUp() override {
    origin.on(path, file(model));
    mirror.start_with(map_with_rules({rule("http://zoo.test/**", "mirror", {{"ttl", "0s"}})}));
    ASSERT_TRUE(delivered(mirror.get(url, {{"User-Agent", "first"}}), model));
    ASSERT_TRUE(mirror.stores(url));
    const Reply start = mirror.get(url, bytes_between(0, 1000));
    ASSERT_TRUE(delivered(start, model.substr(0, 1000)));
    old_etag = start.headers["ETag"];
    origin.on(path, file(other_model));
  }

  std::string old_etag;
};

TEST_F(ChangedFile, IsNotResumedAfterARestartOrAKill) {
  mirror.restart();
  EXPECT_TRUE(has_status(mirror.get(url, from_byte(1000)), 502));
  mirror.crash();
  mirror.start();
  EXPECT_TRUE(has_status(mirror.get(url, from_byte(1000)), 502));
  EXPECT_TRUE(has_status(mirror.get(url, bytes_between(1000, model.size())), 502));
}

TEST_F(ChangedFile, IsNotResumedJustBecauseALookAlikeHasHadIt) {
  ASSERT_TRUE(delivered(mirror.get(url), other_model));
  EXPECT_TRUE(has_status(mirror.get(url, from_byte(1000)), 502));
}

TEST_F(ChangedFile, IsNotResumedByAnotherProgramOrOnceTheOldOneHasLeftTheStore) {
  ASSERT_EQ(mirror.admin("DELETE", "/artifacts?url=" + url).status, 200);
  mirror.stop();
  fs::remove(mirror.data_dir() / "deliveries.log");
  mirror.start();

  EXPECT_TRUE(has_status(mirror.get(url, {{"Range", "bytes=1000-"}, {"User-Agent", "wget"}}), 502));
}

TEST_F(ChangedFile, GoesByIfRangeWhereThereIsOne) {
  const Reply whole = mirror.get(url, {{"Range", "bytes=1000-"}, {"If-Range", old_etag}});
  ASSERT_TRUE(delivered(whole, other_model));

  EXPECT_TRUE(
      delivered(mirror.get(url, {{"Range", "bytes=1000-"}, {"If-Range", whole.headers["ETag"]}}),
                other_model.substr(1000)));
}

TEST_F(ChangedFile, IsNotCalledCompleteForTheClientThatHasTheOldOne) {
  const Headers at_end = {{"Range", "bytes=" + std::to_string(model.size()) + "-"},
                          {"User-Agent", "first"}};
  EXPECT_TRUE(has_status(mirror.get(url, at_end), 502));
  ASSERT_TRUE(delivered(mirror.get(url, {{"User-Agent", "first"}}), other_model));
  EXPECT_TRUE(eventually([&] { return mirror.get(url, at_end).status == 416; }));
}

TEST_F(Resuming, ANewPinIsNotPutOnTheOldOnesStart) {
  origin.on(path, file(model));
  mirror.start_with(map_with_mapping(url, {{"sha256", sha256_hex(model)}}));
  ASSERT_TRUE(delivered(mirror.get(url, bytes_between(0, 1000)), model.substr(0, 1000)));
  mirror.stop();
  origin.on(path, file(other_model));
  mirror.start_with(map_with_mapping(url, {{"sha256", sha256_hex(other_model)}}));

  EXPECT_TRUE(has_status(mirror.get(url, from_byte(1000)), 502));
}

// The parameter is whether the bytes that the killed server had sent were wrong.
struct KilledFill : Scenario, testing::WithParamInterface<bool> {};

TEST_P(KilledFill, IsResumedOnlyIfTheBytesPastItsCheckpointComeAgain) {
  const Gate durable;
  const Gate never;
  std::string sent = model;
  if (GetParam()) sent[300 * kib] ^= 1;
  const Headers fields = {{"Repr-Digest", repr_digest(model)},
                          {"ETag", "\"1\""},
                          {"Content-Length", std::to_string(model.size())}};
  origin.on(path, [=](Exchange& exchange) {
    exchange.head(200, fields)
        .send(sent.substr(0, 200 * kib))
        .wait_for(durable)
        .send(sent.substr(200 * kib, 200 * kib))
        .wait_for(never);
  });
  mirror.start();
  Connection client = mirror.begin(url);
  ASSERT_TRUE(eventually([&] {
    const Json fills = mirror.list("/fills");
    return !fills.empty() && fills.front()["durable"] == 200 * kib;
  }));
  durable.open();
  client.read_body(400 * kib);
  mirror.crash();
  origin.on(path,
            file(model, {.headers = {{"Repr-Digest", repr_digest(model)}, {"ETag", "\"1\""}}}));
  mirror.start();

  const Reply rest = mirror.get(url, from_byte(400 * kib));
  EXPECT_TRUE(GetParam() ? failed_visibly(rest) : delivered(rest, model.substr(400 * kib)));
  EXPECT_TRUE(GetParam() ? failed_visibly(mirror.get(url, from_byte(400 * kib)))
                         : delivered(mirror.get(url), model));
}

INSTANTIATE_TEST_SUITE_P(Clients, KilledFill, testing::Bool());

TEST_F(Resuming, AnErrorIsNotTheEmptyRestOfTheFile) {
  origin.go_down();
  mirror.start({"--retry-window", "250ms"});

  const Reply reply = mirror.get(url, from_byte(1000));
  EXPECT_EQ(reply.status, 502);
  EXPECT_EQ(name_of(reply.ending), "aborted");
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
