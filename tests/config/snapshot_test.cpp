#include "config/snapshot.h"

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "config/url_map.h"
#include "server/protocols/adapters.h"

namespace mm {
namespace {

const std::string commit(40, 'c');

std::optional<Resource> hub_path(const std::string& path) {
  return resource_of(Url::parse(std::string("https://huggingface.co") + path).value());
}

TEST(Resource, NamesTheRevisionOfEveryKindOfUrl) {
  EXPECT_EQ(hub_path("/o/r/resolve/main/a/resolve/b")->name(), "hf://o/r@main");
  EXPECT_EQ(hub_path("/gpt2/resolve/v1/a")->name(), "hf://gpt2@v1");
  EXPECT_EQ(hub_path("/datasets/o/r/resolve/refs%2Fpr%2F1/a")->name(),
            "hf://datasets/o/r@refs/pr/1");
  EXPECT_EQ(hub_path("/spaces/o/r/resolve/refs/pr/1/a")->name(), "hf://spaces/o/r@refs/pr/1");
  EXPECT_EQ(hub_path("/api/models/o/r/tree/main/onnx")->name(), "hf://o/r@main");
  EXPECT_EQ(hub_path("/api/models/o/r")->name(), "hf://o/r@main");
  for (const char* other : {"/", "/o/r", "/o/r/resolve/main", "/api/models", "/api/whoami-v2",
                            "/api/models/o/r/discussions"}) {
    EXPECT_FALSE(hub_path(other)) << other;
  }
}

TEST(Resource, HasOneSpellingForEachThing) {
  EXPECT_EQ(hub_path("/o/r/resolve/main/a%20b?download=true")->at(commit).url().str(),
            "https://huggingface.co/o/r/resolve/" + commit + "/a%20b");
  EXPECT_EQ(hub_path("/api/models/o/r/tree/main?recursive=True&expand=False")->url(),
            parse_revision_name("hf://o/r").value().listing().url());
}

TEST(Snapshot, CoversItsRevisionAndItsCommitInThatRepositoryAlone) {
  const UrlMap map = parse_url_map(R"({"hf://o/r@main": {"commit": ")" + commit + "\"}}").value();

  EXPECT_NE(map.mappings.find_snapshot(*hub_path("/o/r/resolve/main/a")), nullptr);
  EXPECT_NE(map.mappings.find_snapshot(*hub_path("/o/r/resolve/" + commit + "/a")), nullptr);
  EXPECT_EQ(map.mappings.find_snapshot(*hub_path("/o/r/resolve/dev/a")), nullptr);
  EXPECT_EQ(map.mappings.find_snapshot(*hub_path("/fork/r/resolve/" + commit + "/a")), nullptr);
}

TEST(Snapshot, NeedsItsCommitInAMapButNotInTheApi) {
  EXPECT_FALSE(parse_url_map(R"({"hf://o/r@main": {}})"));
  const Mapping asked =
      parse_mapping(R"({"url": "hf://o/r", "include": ["*.json", "onnx/"]})", "").value();

  EXPECT_EQ(parse_mapping(json_of(asked).dump(), "").value(), asked);
  EXPECT_EQ(included_among(asked, {"sub/config.json", "model.bin", "onnx/a/b"}),
            (std::vector<std::string>{"sub/config.json", "onnx/a/b"}));
}

}  // namespace
}  // namespace mm
