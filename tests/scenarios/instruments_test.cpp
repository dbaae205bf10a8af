#include <sys/socket.h>

#include <csignal>

#include "tests/support/scenario.h"

// The other scenarios prove nothing unless the origin and the client tell the truth.
namespace mm::test {
namespace {

class Instruments : public Scenario {
 protected:
  Connection direct(bool tls = false) {
    Connection client(Wire::to(origin.port()));
    if (tls) client.wire().start_tls("zoo.test", origin.certificate_pem());
    return client;
  }
};

TEST_F(Instruments, CurlAgreesWithTheOriginAboutRangesOverTls) {
  origin.on(path, file(model));

  const Outcome outcome =
      run({.words = {"curl", "-fsS", "--cacert", mirror.trust_flags.back(), "--range", "70000-",
                     "https://127.0.0.1:" + std::to_string(origin.port()) + path},
           .home = mirror.scratch().path()});

  EXPECT_TRUE(outcome.out == model.substr(70000)) << outcome;
  EXPECT_EQ(origin.body_bytes_sent(), model.size() - 70000);
}

TEST_F(Instruments, AFileStopsExactlyAtItsPauseAndItsCut) {
  for (const bool tls : {false, true}) {
    const Gate gate;
    origin.on(path, file(model, {.pause = {{1000, gate}}, .cuts = {200'000}}));
    const std::size_t before = origin.body_bytes_sent();

    Connection client = direct(tls);
    client.send({.target = path});
    ASSERT_TRUE(gate.reached());
    EXPECT_EQ(origin.body_bytes_sent() - before, 1000U);
    gate.open();

    const Reply& cut_short = client.finish();
    EXPECT_EQ(cut_short.body.size(), 200'000U);
    EXPECT_FALSE(delivered(cut_short, cut_short.body));
    EXPECT_FALSE(failed_visibly(cut_short));
    EXPECT_TRUE(delivered(direct(tls).ask({.target = path}), model));
  }
}

TEST_F(Instruments, ChunksAreWholeOnlyWithTheirLastOne) {
  origin.on("/echo", echo());
  origin.on(path, [](Exchange& exchange) {
    exchange.head(200, {{"Transfer-Encoding", "chunked"}}).send(chunk("half")).hang_up();
  });

  Connection client = direct();
  const std::string chunks = chunk("one") + chunk("two") + chunk("");
  EXPECT_TRUE(delivered(client.ask({"POST", "/echo", {{"Transfer-Encoding", "chunked"}}, chunks}),
                        "onetwo"));
  EXPECT_EQ(name_of(client.ask({.target = path}).ending), "closed early");
}

TEST_F(Instruments, AResetIsAnAbort) {
  Listener listener;
  Wire client = Wire::to(listener.port());
  Descriptor peer = listener.accept().value();
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(peer.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  peer.close();

  EXPECT_EQ(client.read_some(1), "");
  EXPECT_EQ(name_of(client.ending()), "aborted");
}

TEST_F(Instruments, AChildReportsHowItEnded) {
  const std::filesystem::path& home = mirror.scratch().path();
  const Outcome outcome = run({{"sh", "-c", "cat; echo $WORD >&2; exit 3"}, home, {"WORD=b"}, "a"});
  EXPECT_EQ(outcome.exit_code, 3);
  EXPECT_EQ(outcome.out + outcome.err, "ab\n");

  Process sleeper({{"sleep", "60"}, home});
  sleeper.signal(SIGKILL);
  EXPECT_EQ(sleeper.wait().exit_code, 128 + SIGKILL);
}

}  // namespace
}  // namespace mm::test
