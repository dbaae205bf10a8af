#include "tests/support/scenario.h"

namespace mm::test {
namespace {

using Races = Scenario;

TEST_F(Races, AFileThatAClientHasJustHadIsThereByHashAndCanBeRemoved) {
  mirror.start();

  for (unsigned number = 0; number < 10; ++number) {
    const std::string content = weights(200 * kib, number);
    const std::string target = "/" + std::to_string(number);
    origin.on(target, file(content));
    ASSERT_TRUE(delivered(mirror.get("http://zoo.test" + target), content));
    if (number % 2 == 0) {
      EXPECT_TRUE(delivered(mirror.get("/sha256/" + sha256_hex(content)), content));
    } else {
      EXPECT_TRUE(
          has_status(mirror.admin("DELETE", "/artifacts?url=http://zoo.test" + target), 200));
      EXPECT_FALSE(std::filesystem::exists(mirror.blob_path(content)));
    }
  }
}

TEST_F(Races, ACopyThatGoesWhileUpstreamConfirmsItIsFetchedAgain) {
  const Gate confirming;
  const Script slow = [confirming, whole = file(model)](Exchange& exchange) {
    whole(exchange.wait_for(confirming));
  };
  origin.on(path, in_turn({file(model), slow, file(model)}));
  mirror.start_with(map_with_rules({rule("http://zoo.test/**", "mirror", {{"ttl", "0s"}})}));
  ASSERT_TRUE(delivered(mirror.get(url), model));
  ASSERT_TRUE(mirror.stores(url));

  Connection client = mirror.begin(url);
  ASSERT_TRUE(confirming.reached());
  std::filesystem::remove(mirror.blob_path(model));
  confirming.open();

  EXPECT_TRUE(delivered(client.finish(), model));
  EXPECT_TRUE(eventually([&] { return std::filesystem::exists(mirror.blob_path(model)); }));
}

}  // namespace
}  // namespace mm::test
