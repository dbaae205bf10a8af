#include "tests/support/scenario.h"

namespace mm::test {
namespace {

using PassThrough = Scenario;

TEST_F(PassThrough, WhatIsOutsideTheMapIsAskedEveryTimeAndListed) {
  origin.on(path, in_turn({file(model), file(other_model)}));
  mirror.start_with(empty_map());

  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_TRUE(delivered(mirror.get(url), other_model));
  EXPECT_TRUE(mirror.lists("/unmapped", url));
  EXPECT_TRUE(mirror.list("/artifacts").empty());
}

TEST_F(PassThrough, RedirectsAndErrorsArriveAsSent) {
  origin.on("/old", redirect("/new"));
  origin.on("/busy", reply(503, "try later", {{"Retry-After", "7"}}));
  mirror.start_with(empty_map());

  const Reply moved = mirror.get("http://zoo.test/old");
  EXPECT_TRUE(has_status(moved, 302));
  EXPECT_EQ(moved.headers["Location"], "/new");
  const Reply busy = mirror.get("http://zoo.test/busy");
  EXPECT_TRUE(has_status(busy, 503));
  EXPECT_EQ(busy.body, "try later");
  EXPECT_EQ(busy.headers["Retry-After"], "7");
  EXPECT_EQ(origin.requests().size(), 2U);
}

TEST_F(PassThrough, EndToEndFieldsPassAndHopByHopFieldsDoNot) {
  origin.on(path, reply(200, "ok", {{"Set-Cookie", "a=1"}, {"Set-Cookie", "b=2"}}));
  mirror.start_with(empty_map());

  const Reply answer = mirror.get(url, {{"Authorization", "Bearer mine"},
                                        {"Accept-Encoding", "br"},
                                        {"Proxy-Connection", "keep-alive"},
                                        {"Connection", "X-Hop"},
                                        {"X-Hop", "1"}});

  EXPECT_EQ(answer.headers["Set-Cookie"], "a=1, b=2");
  const Headers seen = origin.requests().at(0).headers;
  EXPECT_EQ(seen["Authorization"], "Bearer mine");
  EXPECT_EQ(seen["Accept-Encoding"], "br");
  for (const char* name : {"Proxy-Connection", "X-Hop", "Accept"})
    EXPECT_FALSE(seen.has(name)) << name;
}

TEST_F(PassThrough, RangesAndHeadAreUpstreamsToAnswer) {
  origin.on(path, file(model));
  mirror.start_with(empty_map());

  EXPECT_TRUE(delivered(mirror.get(url, {{"Range", "bytes=5-14"}}), model.substr(5, 10)));
  EXPECT_EQ(mirror.head(url).headers["Content-Length"], std::to_string(model.size()));
  EXPECT_EQ(origin.body_bytes_sent(), 10U);
}

TEST_F(PassThrough, UploadsToAMirroredHostAreNeverCached) {
  const std::string large = weights(5 * mib);
  origin.on(path, echo());
  mirror.start();

  for (const std::string& target : {url, secure_url}) {
    EXPECT_TRUE(delivered(mirror.ask({"POST", target, {}, large}), large));
    EXPECT_TRUE(delivered(mirror.ask({"POST", target, {}, ""}), ""));
    EXPECT_TRUE(delivered(mirror.ask({"PUT", target, {}, model}), model));
    EXPECT_EQ(origin.requests().back().method, "PUT");
  }
}

TEST_F(PassThrough, AChunkedUploadArrivesWhole) {
  origin.on(path, echo());
  mirror.start();

  const std::string body = chunk(model) + chunk(other_model) + chunk("");
  EXPECT_TRUE(delivered(mirror.ask({"POST", secure_url, {{"Transfer-Encoding", "chunked"}}, body}),
                        model + other_model));
}

TEST_F(PassThrough, AClientThatExpectsContinueIsToldToGoOn) {
  origin.on(path, echo());
  mirror.start();

  Connection client = mirror.connect();
  const Headers announced = {{"Expect", "100-continue"},
                             {"Content-Length", std::to_string(model.size())}};
  ASSERT_EQ(client.send({"POST", url, announced}).read_head().status, 100);
  client.expect_another_reply();
  client.wire().write(model);

  EXPECT_TRUE(delivered(client.finish(), model));
}

TEST_F(PassThrough, AStreamIsRelayedAsItComes) {
  const Gate rest;
  origin.on(path, [rest](Exchange& exchange) {
    exchange.head(200, {{"Transfer-Encoding", "chunked"}}).send(chunk("early"));
    exchange.wait_for(rest).send(chunk(" and late")).send(chunk(""));
  });
  mirror.start_with(empty_map());

  Connection client = mirror.begin(url);
  EXPECT_EQ(client.read_body(5).body, "early");
  rest.open();
  EXPECT_TRUE(delivered(client.finish(), "early and late"));
}

TEST_F(PassThrough, ABodyThatBreaksOffDoesSoForTheClientToo) {
  origin.on(path, [](Exchange& exchange) {
    exchange.head(200, {{"Transfer-Encoding", "chunked"}}).send(chunk("half")).hang_up();
  });
  mirror.start_with(empty_map());

  EXPECT_TRUE(failed_visibly(mirror.get(url)));
}

}  // namespace
}  // namespace mm::test
