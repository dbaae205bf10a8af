#include "tests/support/scenario.h"

namespace mm::test {
namespace {

class Figures : public Scenario {
 protected:
  [[nodiscard]] int total_of(const std::string& figure) const {
    int total = 0;
    for (const Json& period : mirror.list("/history")) total += period[figure].get<int>();
    return total;
  }
};

TEST_F(Figures, ARequestThatJoinsAFillIsAMissAsInTheMetrics) {
  const Gate rest;
  origin.on(path, file(model, {.pause = FileOptions::Pause{1000, rest}}));
  mirror.start();
  Connection first = mirror.begin(url);
  ASSERT_EQ(first.read_body(100).status, 200);
  Connection second = mirror.begin(url);
  ASSERT_EQ(second.read_body(100).status, 200);
  rest.open();
  ASSERT_TRUE(delivered(first.finish(), model) && delivered(second.finish(), model));
  ASSERT_TRUE(eventually([&] { return total_of("hits") + total_of("misses") == 2; }));
  EXPECT_EQ(total_of("misses"), 2);
  EXPECT_EQ(total_of("saved_bytes"), 0);
}

TEST_F(Figures, AFileThatIsAskedForByHashIsInUse) {
  origin.on(path, file(model));
  mirror.start();
  ASSERT_EQ(mirror.admin("POST", "/mappings?wait=true", {{"url", url}}).status, 201);
  ASSERT_EQ(mirror.list("/mappings?unused=true").size(), 1U);
  ASSERT_TRUE(delivered(mirror.get("/sha256/" + sha256_hex(model)), model));
  EXPECT_TRUE(eventually([&] { return mirror.list("/mappings?unused=true").empty(); }));
}

}  // namespace
}  // namespace mm::test
