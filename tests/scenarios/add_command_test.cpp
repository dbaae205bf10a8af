#include "tests/support/scenario.h"

namespace mm::test {
namespace {

class AddCommand : public Scenario {
 protected:
  void SetUp() override { mirror.start_with(empty_map(), {"--strict"}); }

  Outcome add(Words arguments, const std::string& token = Server::admin_token) {
    arguments.insert(arguments.begin(), "add");
    return mirror.cli(arguments,
                      {"MODELMIRROR_SERVER=" + mirror.url(), "MODELMIRROR_ADMIN_TOKEN=" + token});
  }
};

TEST_F(AddCommand, LiftsAStrictRefusalAndPrintsTheHash) {
  origin.on(path, file(model));
  ASSERT_TRUE(has_status(mirror.get(secure_url), 403));

  const Outcome added = add({secure_url});
  EXPECT_EQ(added.exit_code, 0) << added;
  EXPECT_TRUE(contains(added.out, sha256_hex(model)));

  origin.go_down();
  EXPECT_TRUE(delivered(mirror.get(secure_url), model));
  EXPECT_EQ(add({secure_url}).exit_code, 0);
}

TEST_F(AddCommand, TakesAPinAndSeveralSources) {
  origin.on("/copy", file(model));

  const Outcome added = add({url, "--sha256", sha256_hex(model), "--source",
                             "http://cdn.test/absent", "--source", "http://bucket.test/copy"});
  EXPECT_EQ(added.exit_code, 0) << added;
  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_TRUE(origin.requests(path).empty());
}

TEST_F(AddCommand, FailsWithTheHashThatItFoundInstead) {
  origin.on(path, file(other_model));

  const Outcome refused = add({url, "--sha256", sha256_hex(model)});
  EXPECT_NE(refused.exit_code, 0);
  EXPECT_TRUE(contains(refused.err, sha256_hex(other_model)));
  EXPECT_TRUE(mirror.list("/mappings").empty());
}

TEST_F(AddCommand, SaysWhenTheTokenIsWrong) {
  const Outcome refused = add({url}, "not-the-one-that-it-expects");

  EXPECT_NE(refused.exit_code, 0);
  EXPECT_TRUE(contains(refused.err, "token"));
}

TEST_F(AddCommand, NamesAServerThatIsNotAMirror) {
  const std::string elsewhere = "http://127.0.0.1:" + std::to_string(origin.port());
  origin.on("/api/v1/mappings", [](Exchange& exchange) { exchange.hang_up(); });

  const Outcome refused = add({url, "--server", elsewhere});
  EXPECT_NE(refused.exit_code, 0);
  EXPECT_TRUE(contains(refused.err, elsewhere));
}

}  // namespace
}  // namespace mm::test
