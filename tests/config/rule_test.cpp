#include <gmock/gmock.h>

#include <random>

#include "config/url_map.h"

namespace mm {
namespace {

UrlMap map_of(const std::string& fields) {
  return parse_url_map(R"({"version": 1, )" + fields + "}").value();
}

std::string source(std::string_view match, const std::string& source, std::string_view url) {
  const Rule rule{.match = Pattern::parse(match).value(), .sources = {source}};
  const Result<std::vector<Url>> sources = rule.sources_for(Url::parse(url).value());
  return sources ? sources->front().spelling() : "refused";
}

std::optional<Action> action(const UrlMap& map, std::string_view url) {
  const Rule* rule = map.rule_for(Url::parse(url).value());
  return rule == nullptr ? std::nullopt : std::optional(rule->action);
}

TEST(Rule, WithoutSourcesFetchesTheUrlAsItWasSpelt) {
  const Rule rule{.match = Pattern::parse("**").value()};
  const auto sources = rule.sources_for(Url::parse("http://h/%7e?s=%2f").value()).value();
  ASSERT_EQ(sources.size(), 1);
  EXPECT_EQ(sources[0].spelling(), "http://h/%7e?s=%2f");
}

TEST(Rule, FillsInItsSources) {
  EXPECT_EQ(source("http://h/*/**", "http://n/{2}/{1}", "http://h/a/b/c"), "http://n/b/c/a");
  EXPECT_EQ(source("http://h/**/*", "http://n/{1}/{2}", "http://h/a"), "http://n/a");
  EXPECT_EQ(source("http://*.h/**", "http://{1}.n/{2}", "http://a.h/b"), "http://a.n/b");
  EXPECT_EQ(source("http://h/via/**", "https://{1}", "http://h/via/n/a"), "https://n/a");
}

TEST(Rule, HandsOnAQueryThatItsPatternIgnores) {
  EXPECT_EQ(source("http://h/*", "http://n/{1}", "http://h/a?s=%2f"), "http://n/a?s=%2f");
  EXPECT_EQ(source("http://h/*", "http://n/?f={1}", "http://h/a&b?c"), "http://n/?f=a%26b&c");
  EXPECT_EQ(source("http://h/?id=*", "http://n/{1}", "http://h/?id=a?b"), "http://n/a%3Fb");
}

TEST(Rule, KeepsACaptureInItsPlace) {
  EXPECT_EQ(source("http://h/**", "http://{1}.n/", "http://h/evil/"), "refused");
  EXPECT_EQ(source("http://h/**", "http://n:{1}/", "http://h/1@evil"), "refused");
  EXPECT_EQ(source("http://h/v*", "http://n/zoo/{1}/a", "http://h/v.."), "refused");
  EXPECT_EQ(source("http://h/?f=*", "http://n/zoo/{1}", "http://h/?f=%2e%2e/a"), "refused");
}

TEST(RuleProperty, NoRequestLeadsASourceOutOfItsFolder) {
  constexpr std::string_view alphabet = "a../@:?\\%2e";
  std::mt19937 random(1);
  for (int round = 0; round < 10000; ++round) {
    std::string url = "http://h/?";
    for (auto n = random() % 10; n > 0; --n) url += alphabet[random() % alphabet.size()];
    ASSERT_THAT(source("http://h/?*", "http://n/zoo/{1}", url),
                testing::AnyOf("refused", testing::StartsWith("http://n/zoo/")));
    ASSERT_THAT(source("http://h/?*", "http://{1}.n/", url),
                testing::AnyOf("refused", testing::MatchesRegex("http://[a-z0-9.]+\\.n/")));
  }
}

TEST(Rule, LeavesIgnoredParametersOutOfTheKey) {
  const Rule rule{.ignore_query = {"token", "X-Amz-*"}};
  const auto key = [&](std::string_view url) { return rule.key_for(Url::parse(url).value()); };
  EXPECT_EQ(key("http://h/a?v=1&token=x&X-Amz-Date=2&tokens"), "http://h/a?v=1&tokens");
  EXPECT_EQ(key("http://h/a?token"), "http://h/a");
}

TEST(Rules, TheFirstMatchWinsAndPresetsComeLast) {
  const UrlMap map = map_of(R"("presets": ["models"], "rules": [
      {"match": "https://download.pytorch.org/models/ok/**", "action": "pass"},
      {"match": "https://download.pytorch.org/**", "action": "deny"}])");
  EXPECT_EQ(action(map, "https://download.pytorch.org/models/ok/a.pth"), Action::pass);
  EXPECT_EQ(action(map, "https://download.pytorch.org/models/a.pth"), Action::deny);
  EXPECT_EQ(action(map, "https://h.test/"), std::nullopt);
}

TEST(Rules, AHostIsLeftAloneOnlyIfNothingComesBeforeItsPass) {
  const UrlMap map = map_of(R"("mappings": {"https://mapped/a": {}}, "rules": [
      {"match": "https://mapped/**", "action": "pass"},
      {"match": "https://whole/**", "action": "pass"},
      {"match": "https://part/a/**", "action": "pass"},
      {"match": "**", "action": "deny"}])");
  EXPECT_TRUE(map.passes_all_of("whole", 443));
  EXPECT_FALSE(map.may_intercept("whole", 443));
  for (const char* host : {"mapped", "part", "other"}) {
    EXPECT_FALSE(map.passes_all_of(host, 443)) << host;
    EXPECT_TRUE(map.may_intercept(host, 443)) << host;
  }
}

TEST(Presets, ModelsMirrorsFiles) {
  const UrlMap map = default_url_map();
  for (const char* url :
       {"https://github.com/o/r/raw/main/a.onnx", "https://github.com/o/r/blob/main/a.cfg?raw=true",
        "https://github.com/o/r/releases/download/v1/a.h5",
        "https://raw.githubusercontent.com/o/r/main/a", "https://download.pytorch.org/models/a.pth",
        "http://download.tensorflow.org/models/a.tgz",
        "https://storage.googleapis.com/tensorflow/keras-applications/a/a.h5",
        "https://storage.openvinotoolkit.org/repositories/open_model_zoo/a.bin",
        "https://download.mindspore.cn/model_zoo/a.ckpt",
        "https://github.com/o/r.git/info/refs?service=git-upload-pack",
        "https://ghcr.io/v2/o/r/manifests/latest", "https://a.b.s3.eu-west-1.amazonaws.com/a",
        "https://zenodo.org/records/1/files/a.onnx?download=1"}) {
    EXPECT_EQ(action(map, url), Action::mirror) << url;
  }
}

TEST(Presets, ModelsLeavesPagesIndexesApisAndPushesAlone) {
  const UrlMap map = default_url_map();
  for (const char* url :
       {"https://github.com/o/r/blob/main/a.cfg", "https://api.github.com/repos/o/r/releases",
        "https://github.com/o/r.git/info/refs?service=git-receive-pack",
        "https://sts.amazonaws.com/", "https://download.pytorch.org/whl/cpu/torch/",
        "https://zenodo.org/api/records/1", "https://storage.googleapis.com/other-bucket/a"}) {
    EXPECT_EQ(action(map, url), std::nullopt) << url;
  }
  EXPECT_FALSE(map.may_intercept("pypi.org", 443));
}

TEST(Presets, GitAndPackagesPass) {
  const UrlMap map = map_of(R"("presets": ["git", "packages"])");
  EXPECT_EQ(action(map, "https://h/o/r.git/info/refs?service=git-upload-pack"), Action::pass);
  EXPECT_EQ(action(map, "http://h:3000/r/git-upload-pack"), Action::pass);
  EXPECT_EQ(action(map, "https://h/o/r.git/info/lfs/objects/batch"), Action::pass);
  EXPECT_EQ(action(map, "https://h/o/r/raw/main/a.onnx"), std::nullopt);
  EXPECT_TRUE(map.passes_all_of("pypi.org", 443));
  EXPECT_FALSE(map.passes_all_of("github.com", 443));
}

}  // namespace
}  // namespace mm
