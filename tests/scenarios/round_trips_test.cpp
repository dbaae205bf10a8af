// What upstream is asked, where each request costs a distant job a round trip.

#include "tests/support/scenario.h"

namespace mm::test {
namespace {

class RoundTrips : public Scenario {
 protected:
  void SetUp() override { mirror.start(); }

  // Shows the mirror that this host's clients follow a HEAD with a GET.
  void head_and_get() {
    origin.on(path, file(model));
    ASSERT_EQ(mirror.head(url).status, 200);
    ASSERT_TRUE(delivered(mirror.get(url), model));
  }

  [[nodiscard]] std::string methods_for(const std::string& target) const {
    std::string methods;
    for (const Request& request : origin.requests(target)) methods += request.method + " ";
    return methods;
  }

  [[nodiscard]] bool has_no_fills() const {
    return eventually([&] { return mirror.list("/fills").empty(); });
  }

  const std::string small = weights(5000, 3);
  const std::string large = weights(24 * mib, 4);
};

TEST_F(RoundTrips, AHeadAndItsGetAreOneRequestOnceThatIsTheHabit) {
  head_and_get();
  origin.on("/small.bin", file(small));

  const Reply head = mirror.head("http://zoo.test/small.bin");
  const Reply get = mirror.get("http://zoo.test/small.bin");
  EXPECT_TRUE(delivered(get, small));
  EXPECT_EQ(head.headers["Content-Length"], "5000");
  EXPECT_EQ(head.headers["ETag"], get.headers["ETag"]);
  EXPECT_EQ(methods_for("/small.bin"), "GET ");
}

TEST_F(RoundTrips, AMissingFileCostsOneRequest) {
  ASSERT_EQ(mirror.head("http://zoo.test/first.json").status, 404);

  EXPECT_EQ(mirror.head("http://zoo.test/second.json").status, 404);
  EXPECT_EQ(methods_for("/second.json"), "GET ");
}

TEST_F(RoundTrips, AHeadAloneNeverDownloadsALargeFile) {
  head_and_get();
  origin.on("/large.bin", file(large));

  EXPECT_EQ(mirror.head("http://zoo.test/large.bin").headers["Content-Length"],
            std::to_string(large.size()));
  ASSERT_TRUE(has_no_fills());
  EXPECT_TRUE(mirror.list("/artifacts", "http://zoo.test/large.bin").empty());
  EXPECT_TRUE(mirror.list("/events", "http://zoo.test/large.bin").empty());
  EXPECT_TRUE(delivered(mirror.get("http://zoo.test/large.bin"), large));
}

TEST_F(RoundTrips, ALinkCheckerSoonCausesNoMoreDownloads) {
  head_and_get();
  origin.on("/small.bin", file(small));

  for (int number = 0; number < 30; ++number)
    ASSERT_EQ(mirror.head("http://zoo.test/small.bin?v=" + std::to_string(number)).status, 200);
  EXPECT_EQ(std::ranges::count(origin.requests("/small.bin"), "GET", &Request::method), 16);
}

TEST_F(RoundTrips, AGetGoesWhereItsHeadWasRedirected) {
  origin.on(path, redirect("http://cdn.test/signed"));
  origin.on("/signed", file(model));
  ASSERT_EQ(mirror.head(url).status, 200);

  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_EQ(methods_for(path), "HEAD ");
}

TEST_F(RoundTrips, ALinkThatHasStoppedWorkingIsRenewed) {
  int count = 0;
  for (const Script& expired :
       {reply(403), reply(200, "this link has expired"), file(other_model)}) {
    const std::string target = "/" + std::to_string(++count) + ".bin";
    origin.on(target, in_turn({redirect("http://cdn.test/old"), redirect("http://cdn.test/new")}));
    origin.on("/old", in_turn({file(model), expired}));
    origin.on("/new", file(model));
    mirror.restart();
    ASSERT_EQ(mirror.head("http://zoo.test" + target).status, 200);

    EXPECT_TRUE(delivered(mirror.get("http://zoo.test" + target), model));
  }
}

TEST_F(RoundTrips, AFarRangeIsOneBoundedRequestPastTheRedirect) {
  const Gate rest;
  origin.on(path, redirect("http://cdn.test/signed"));
  origin.on("/signed", file(large, {.pause = {{64 * kib, rest}}}));

  for (const std::size_t at : {20 * mib, 12 * mib, 4 * mib}) {
    const std::string range = "bytes=" + std::to_string(at) + "-" + std::to_string(at + 99'999);
    ASSERT_TRUE(delivered(mirror.get(url, {{"Range", range}}), large.substr(at, 100'000)));
    const std::string asked =
        "bytes=" + std::to_string(at - 4 * kib) + "-" + std::to_string(at + 99'999);
    const auto is_asked = [&](const Request& request) { return request.headers["Range"] == asked; };
    EXPECT_EQ(std::ranges::count_if(origin.requests("/signed"), is_asked), 1);
  }
  EXPECT_EQ(methods_for(path), "GET ");
  rest.open();
  EXPECT_TRUE(delivered(mirror.get(url), large));
}

}  // namespace
}  // namespace mm::test
