#include "tests/commands/commands.h"

namespace mm::test {
namespace {

using GetCommand = Commands;

TEST_F(GetCommand, ResumesAfterACutAndSkipsWhatIsComplete) {
  origin.on(path, file(model, {.cuts = {300 * kib}}));
  EXPECT_EQ(json({"get", secure_url})["received"], model.size());
  EXPECT_TRUE(read("resnet.weights") == model);
  EXPECT_EQ(origin.requests().back().headers["Range"], "bytes=303104-");
  EXPECT_EQ(json({"get", secure_url})["skipped"], true);
  origin.go_down();
  EXPECT_EQ(json({"get", secure_url, "--sha256", hash})["skipped"], true);
  EXPECT_FALSE(exists("resnet.weights.part"));
}

TEST_F(GetCommand, ResumesAnEarlierRunOnlyIfTheFileIsStillTheSame) {
  for (const std::string& later : {model, other_model}) {
    const std::string name = sha256_hex(later);
    origin.on(path, in_turn({file(model, {.cuts = {300 * kib}}), reply(404)}));
    EXPECT_TRUE(exited(cli({"get", url, "-o", name}), 1, "404"));
    EXPECT_FALSE(exists(name));
    origin.on(path, file(later));
    EXPECT_EQ(json({"get", url, "-o", name})["received"],
              later.size() - (later == model ? 300 * kib : 0));
    EXPECT_TRUE(read(name) == later);
  }
}

TEST_F(GetCommand, ContinuesAnotherToolsPartialFileAndRecoversFromAWrongOne) {
  origin.on(path, file(model));
  write("a", model.substr(0, 1000));
  EXPECT_EQ(json({"get", url, "-o", "a", "--sha256", hash})["received"], model.size() - 1000);
  for (const std::string& wrong : {other_model.substr(0, 1000), other_model, model + "more"}) {
    write("a", wrong);
    EXPECT_TRUE(exited(cli({"get", url, "-o", "a", "--sha256", hash}), 0));
    EXPECT_TRUE(read("a") == model);
  }
}

TEST_F(GetCommand, ReplacesAnotherFileOfTheSameSizeHoweverNewItIs) {
  origin.on(path, file(model, {.headers = {{"Last-Modified", "Mon, 01 Jun 2020 12:00:00 GMT"}}}));
  write("a", other_model);

  EXPECT_EQ(json({"get", url, "-o", "a"})["skipped"], false);
  EXPECT_TRUE(read("a") == model);
}

TEST_F(GetCommand, NeverLeavesABadFile) {
  origin.on(path, file(other_model));
  EXPECT_TRUE(exited(cli({"get", url, "-o", "a", "--sha256", hash}), 1, other_hash));
  origin.on(path, reply(200, "<!DOCTYPE html><html>Quota exceeded</html>",
                        {{"Content-Type", "text/html"}}));
  EXPECT_TRUE(exited(cli({"get", url, "-o", "a"}), 1));
  EXPECT_FALSE(exists("a") || exists("a.part"));
  EXPECT_TRUE(exited(cli({"get", url, "-o", "."}), 1));
  EXPECT_TRUE(exited(cli({"get", url, "--sha256", "abc"}), 2));
}

TEST_F(GetCommand, GoesThroughTheMirrorByUrlOrHash) {
  origin.on("/copy", file(model));
  mirror.start_with(map_with_mapping(url, "http://bucket.test/copy"), {"--strict"});
  write("a", other_model);
  EXPECT_TRUE(exited(cli({"get", url, "-o", "a", "--server", mirror.url(), "--sha256", hash}), 0));
  EXPECT_TRUE(read("a") == model);
  EXPECT_TRUE(exited(cli({"get", secure_url}), 1, "modelmirror add"));
  mirror.stop();
  EXPECT_TRUE(cli({"get", hash, "-o", "-"}).out == model);
}

}  // namespace
}  // namespace mm::test
