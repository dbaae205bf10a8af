#include "server/policy/bans.h"

#include <gtest/gtest.h>

#include <map>
#include <string>

#include "common/units.h"

namespace mm {
namespace {

bool selects(std::string_view name, std::string_view key) {
  return Selector::parse(name).value().covers(key);
}

TEST(Selector, CoversEveryWayToAModelAndNoNeighbour) {
  for (const char* name : {"hf://acme/tiny", " https://huggingface.co/acme/tiny\n"}) {
    for (const char* path : {"/acme/tiny/resolve/v2/a.bin", "/ACME/Tiny/resolve/main/a.bin",
                             "/acme/tiny/raw/main/a.py", "/api/models/acme/tiny/tree/main",
                             "/acme/tiny.git/info/lfs/objects/batch", "/acme/tiny/git-upload-pack"})
      EXPECT_TRUE(selects(name, std::string("https://huggingface.co") + path)) << name << path;
    EXPECT_FALSE(selects(name, "https://huggingface.co/acme/tiny-2/resolve/main/a.bin"));
    EXPECT_FALSE(selects(name, "https://huggingface.co/datasets/acme/tiny/resolve/main/a.bin"));
  }
  EXPECT_TRUE(selects("docker.io/acme/tiny", "https://index.docker.io/v2/acme/tiny/manifests/v1"));
  EXPECT_FALSE(selects("ghcr.io/acme/tiny", "https://ghcr.io/v2/acme/tiny/more/manifests/v1"));
  EXPECT_TRUE(selects("https://github.com/a/b", "https://github.com/a/b/archive/main.zip"));
  EXPECT_FALSE(selects("https://github.com/a/b.git", "https://github.com/a/bc/git-upload-pack"));
  EXPECT_TRUE(selects("s3://zoo/old/", "https://s3.amazonaws.com/zoo/old/a"));
  EXPECT_FALSE(selects("s3://zoo/old", "https://s3.amazonaws.com/zoo/older"));
}

TEST(Selector, CoversAFileUnderAnotherSchemeQueryOrRevision) {
  EXPECT_TRUE(selects("https://zoo.test/a.bin", "http://zoo.test/a.bin?download=1"));
  EXPECT_FALSE(selects("https://zoo.test/get?id=1", "https://zoo.test/get?id=2"));
  const std::string file = "https://huggingface.co/acme/tiny/resolve/main/a.bin";
  EXPECT_TRUE(selects(file, "https://huggingface.co/acme/tiny/resolve/v2/a.bin"));
  EXPECT_FALSE(selects(file, "https://huggingface.co/acme/tiny/resolve/main/b.bin"));
}

// A ban is stored by its name.
TEST(Selector, ReadsItsOwnNameBack) {
  for (const char* text :
       {"hf://datasets/a/b", "https://github.com/a/b", "localhost:5000/a/b", "https://*.test/**",
        "s3://zoo/a b", "https://zoo.s3.amazonaws.com/a%2Ab", "https://forge.test/a.git"}) {
    const Selector first = Selector::parse(text).value();
    EXPECT_EQ(Selector::parse(first.name()).value().name(), first.name()) << text;
  }
}

TEST(Selector, RefusesWhatNamesNothing) {
  for (const char* text :
       {"", "tiny", "acme/tiny", "a.onnx", "s3://", "hf://", "ftp://a/b", "abc1"})
    EXPECT_FALSE(Selector::parse(text)) << text;
}

TEST(FilesToBan, SparesWhatUnrelatedModelsHaveToo) {
  const auto file = [](const std::string& model, const std::string& name, std::uint64_t size) {
    return KnownFile{"https://huggingface.co/acme/" + model + "/resolve/main/" + name,
                     Sha256::of(name), size};
  };
  const std::vector<KnownFile> known = {file("bad", "model.safetensors", gib),
                                        file("copy", "model.safetensors", gib),
                                        file("bad", "tokenizer.json", 9 * mib),
                                        file("bad", "shard", gib),
                                        file("bad", "base", gib),
                                        file("good", "base", gib),
                                        file("good", "other.bin", gib)};
  std::map<Sha256, std::string> fates;
  for (const BannedFile& each : files_to_ban(Selector::parse("hf://acme/bad").value(), known)) {
    fates[each.sha256] = each.is_removed() ? "removed" : "stays";
    if (each.is_refused_by_hash) fates[each.sha256] = "refused";
  }
  const std::map<Sha256, std::string> expected = {{Sha256::of("model.safetensors"), "refused"},
                                                  {Sha256::of("shard"), "refused"},
                                                  {Sha256::of("tokenizer.json"), "removed"},
                                                  {Sha256::of("base"), "stays"}};
  EXPECT_EQ(fates, expected);
}

TEST(FilesToBan, LeavesTheWeightsThatAnotherMappingKeeps) {
  const Sha256 weights = Sha256::of("weights");
  const std::vector<KnownFile> known = {
      {"https://huggingface.co/acme/bad/resolve/main/a.bin", weights, gib},
      {"https://zoo.test/original.bin", weights, gib, true}};
  EXPECT_FALSE(files_to_ban(Selector::parse("hf://acme/bad").value(), known).at(0).is_removed());
  EXPECT_TRUE(files_to_ban(Selector::parse(weights.hex()).value(), known).at(0).is_removed());
}

}  // namespace
}  // namespace mm
