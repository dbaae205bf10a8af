#include "tests/faults/downloaders.h"

namespace mm::test {
namespace {

// What an origin says of a file before and after it changes. It never looks at If-Range.
struct Change {
  const char* name;
  Headers before;
  Headers after;
};

const Headers::Field noon = {"Date", "Tue, 01 Sep 2026 12:00:00 GMT"};
const Headers::Field just_now = {"Last-Modified", "Tue, 01 Sep 2026 12:00:00 GMT"};
const Headers::Field in_june = {"Last-Modified", "Mon, 01 Jun 2026 12:00:00 GMT"};
const Headers::Field in_july = {"Last-Modified", "Wed, 01 Jul 2026 12:00:00 GMT"};

const std::vector<Change> changes = {
    {"NoValidator", {}, {}},
    {"TheSameWeakEtag", {{"ETag", "W/\"1\""}}, {{"ETag", "W/\"1\""}}},
    {"AWeakEtagAndAnOldDate",
     {{"ETag", "W/\"1\""}, noon, in_june},
     {{"ETag", "W/\"1\""}, noon, in_june}},
    {"ANewEtag", {{"ETag", "\"1\""}}, {{"ETag", "\"2\""}}},
    {"AnEtagThatGoes", {{"ETag", "\"1\""}}, {}},
    {"TheSameRecentDate", {noon, just_now}, {noon, just_now}},
    {"ANewDate", {noon, in_june}, {noon, in_july}},
    {"TheSameEtagAndANewDate",
     {{"ETag", "\"1\""}, noon, in_june},
     {{"ETag", "\"1\""}, noon, in_july}},
};

Script ignoring_conditions(const std::string& content, const Headers& headers) {
  return [=](Exchange& exchange) {
    const std::size_t from = range_start(exchange);
    Headers sent = headers;
    if (from > 0)
      sent.add_if_absent("Content-Range", content_range(from, content.size(), content.size()));
    exchange.reply(from > 0 ? 206 : 200, content.substr(from), sent);
  };
}

class TwoVersions : public Downloading, public testing::WithParamInterface<LieCase> {
 protected:
  // They differ at both ends and agree where the first answer breaks, so no seam gives it away.
  const std::string revised =
      other_model.substr(0, 1000) + model.substr(1000, 900'000) + other_model.substr(901'000);
  const Change& change = changes[std::get<0>(GetParam())];
};

TEST_P(TwoVersions, AreNeverJoined) {
  start(std::get<1>(GetParam()));
  serve(path, cut_short(model, 300'000, change.before), ignoring_conditions(revised, change.after));

  EXPECT_TRUE(right_or_failed(download(path), revised));
  EXPECT_TRUE(delivered(download(path), revised));
}

INSTANTIATE_TEST_SUITE_P(Upstream, TwoVersions,
                         testing::Combine(testing::Range<std::size_t>(0, changes.size()),
                                          every_downloader()),
                         [](const auto& test) {
                           return changes[std::get<0>(test.param)].name +
                                  name_of(std::get<1>(test.param));
                         });

using Validators = Scenario;

TEST_F(Validators, OtherBytesUnderTheSameStrongEtagShowAtTheSeam) {
  const Headers etag = {{"ETag", "\"1\""}};
  origin.on(path,
            in_turn({cut_short(model, 300'000, etag), ignoring_conditions(other_model, etag)}));
  mirror.start();

  EXPECT_TRUE(right_or_failed(mirror.get(url), other_model));
  EXPECT_TRUE(delivered(mirror.get(url), other_model));
}

TEST_F(Validators, AnEtagThatChangesWithEveryAnswerStillGivesTheFile) {
  origin.on(path, in_turn({cut_short(model, 300'000, {{"ETag", "\"1\""}}),
                           ignoring_conditions(model, {{"ETag", "\"2\""}}),
                           ignoring_conditions(model, {{"ETag", "\"3\""}})}));
  mirror.start();

  EXPECT_TRUE(delivered(mirror.get(url), model));
}

TEST_F(Validators, A304ThatWasNotAskedForIsNotAnEmptyFile) {
  origin.on(path, [](Exchange& exchange) { exchange.head(304, {{"ETag", "\"1\""}}); });
  mirror.start({"--retry-window", "1s"});

  EXPECT_TRUE(has_status(mirror.get(url), 502));
}

TEST_F(Validators, A304FromAnotherTargetOfARedirectConfirmsNothing) {
  origin.on("/july", reply(200, model, {noon, in_july}));
  origin.on("/june", [content = other_model](Exchange& exchange) {
    if (exchange.request().headers.has("If-Modified-Since")) {
      exchange.head(304, {});
    } else {
      exchange.reply(200, content, {noon, in_june});
    }
  });
  origin.on(path, redirect("/july"));
  mirror.start_with(map_with_rules({rule("http://zoo.test/**", "mirror", {{"ttl", "0s"}})}));
  ASSERT_TRUE(delivered(mirror.get(url), model));
  ASSERT_TRUE(mirror.stores(url));

  origin.on(path, redirect("/june"));
  EXPECT_TRUE(eventually([&] { return mirror.get(url).body == other_model; }));
}

TEST_F(Validators, AHeadThatDisagreesWithGetHasNoSayInTheFile) {
  mirror.start();
  int count = 0;
  for (const Script& head : {reply(200, "short", {{"ETag", "\"head\""}}), reply(200), reply(404),
                             reply(200, "", {{"Repr-Digest", repr_digest("other")}})}) {
    const std::string target = "/" + std::to_string(++count) + ".bin";
    origin.on(target, [head, get = file(model)](Exchange& exchange) {
      (exchange.request().method == "HEAD" ? head : get)(exchange);
    });
    EXPECT_EQ(mirror.head("http://zoo.test" + target).status, 200) << target;
    EXPECT_TRUE(delivered(mirror.get("http://zoo.test" + target), model)) << target;
    EXPECT_EQ(mirror.head("http://zoo.test" + target).headers["Content-Length"],
              std::to_string(model.size()));
  }
}

}  // namespace
}  // namespace mm::test
