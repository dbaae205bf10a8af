// Hosts that give strangers one body, and a caller with a token another.

#include "tests/support/scenario.h"

namespace mm::test {
namespace {

class TwoAnswers : public Scenario, public testing::WithParamInterface<Headers::Field> {
 protected:
  void SetUp() override {
    const FileOptions options{.headers = {GetParam()}};
    origin.on(path,
              [own = file(other_model, options), open = file(model, options)](Exchange& exchange) {
                (exchange.request().headers.has("Authorization") ? own : open)(exchange);
              });
  }

  const Headers token = {{"Authorization", "Bearer abc"}};
};

TEST_P(TwoAnswers, GoEachToItsOwnCallers) {
  for (const char* room : {"1K", "1G"}) {
    mirror.start({"--max-size", room});
    for (int round = 0; round < 2; ++round) {
      EXPECT_TRUE(delivered(mirror.get(url, token), other_model)) << room;
      EXPECT_TRUE(delivered(mirror.get(url), model)) << room;
    }
    mirror.stop();
  }
}

TEST_P(TwoAnswers, AreNotConfusedOffline) {
  mirror.start();
  ASSERT_TRUE(delivered(mirror.get(url), model));
  mirror.restart({"--offline"});

  EXPECT_TRUE(has_status(mirror.get(url, token), 504));
}

TEST_P(TwoAnswers, DoNotMatterUnderAPin) {
  mirror.start_with(map_with_mapping(url, {{"sha256", sha256_hex(model)}}));

  EXPECT_TRUE(delivered(mirror.get(url, token), model));
  EXPECT_TRUE(delivered(mirror.get(url, token), model));
}

INSTANTIATE_TEST_SUITE_P(Upstream, TwoAnswers,
                         testing::Values(Headers::Field{"Vary", "Accept, authorization"},
                                         Headers::Field{"Cache-Control", "max-age=0, private"}),
                         [](const auto& test) { return test.index == 0 ? "Vary" : "Private"; });

}  // namespace
}  // namespace mm::test
