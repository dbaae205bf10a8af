#include "config/url_map.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "common/json.h"
#include "tests/config/examples.h"

namespace mm {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view full_map = R"({
  "version": 1,
  "base": "https://Bucket.test/ci/",
  "mappings": {
    "https://h.test/a.onnx": "{BASE}/2022/a%20b.onnx%3Fraw",
    "https://h.test/b.onnx": {
      "sha256": "E3B0C44298FC1C149AFBF4C8996FB92427AE41E4649B934CA495991B7852B855", "size": 0,
      "sources": ["{BASE}/b.onnx", "https://h.test/b.onnx"], "path": "/models/b.onnx", "note": "n"},
    "https://h.test/c.onnx": {},
    "https://h.test/d.onnx": ["https://bucket.test/circus/d.onnx"]
  },
  "rules": [
    {"match": "https://old.test/**", "action": "mirror", "ttl": "forever",
     "sources": ["{BASE}/zoo/{1}"], "ignore_query": ["token"]},
    {"match": "https://new.test/**", "action": "mirror", "ttl": 90},
    {"match": "https://drive.test/**", "action": "deny", "note": "use the bucket"}
  ]
})";

std::string refusal(std::string_view text) { return parse_url_map(text).error().message(); }

std::string mapping_refusal(std::string_view value) {
  return refusal(fmt::format(R"({{"version": 1, "mappings": {{"http://h/a": {}}}}})", value));
}

std::string rule_refusal(std::string_view fields) {
  return refusal(fmt::format(R"({{"version": 1, "rules": [{{{}}}]}})", fields));
}

TEST(UrlMap, ReadsTheFlatForm) {
  const UrlMap map = parse_url_map(R"({" HTTPS://H.test:443/a b": "https://b.test/a"})").value();
  const Mapping* mapping = map.mappings.find("https://h.test/a%20b");
  ASSERT_NE(mapping, nullptr);
  EXPECT_THAT(mapping->sources, ElementsAre(Url::parse("https://b.test/a").value()));
  EXPECT_EQ(mapping->path, "");
  EXPECT_TRUE(map.rules.empty());
  EXPECT_TRUE(parse_url_map("{}").value().mappings.items().empty());
}

TEST(UrlMap, ReadsAMappingInFull) {
  const UrlMap map = parse_url_map(full_map).value();
  const Mapping expected{.url = Url::parse("https://h.test/b.onnx").value(),
                         .sha256 = Sha256::of(""),
                         .size = 0,
                         .sources = {Url::parse("https://bucket.test/ci/b.onnx").value(),
                                     Url::parse("https://h.test/b.onnx").value()},
                         .path = "models/b.onnx",
                         .note = "n"};
  EXPECT_EQ(*map.mappings.find("https://h.test/b.onnx"), expected);
  EXPECT_TRUE(map.mappings.find("https://h.test/c.onnx")->sources.empty());
}

TEST(UrlMap, TakesADefaultPathOnlyFromASourceUnderTheBase) {
  const UrlMap map = parse_url_map(full_map).value();
  EXPECT_EQ(map.mappings.find("https://h.test/a.onnx")->path, "2022/a b.onnx?raw");
  EXPECT_EQ(map.mappings.find("https://h.test/d.onnx")->path, "");
}

TEST(UrlMap, ReadsRules) {
  const std::vector<Rule> rules = parse_url_map(full_map).value().rules;
  ASSERT_EQ(rules.size(), 3);
  EXPECT_EQ(rules[0].ttl, forever);
  EXPECT_THAT(rules[0].sources, ElementsAre("https://bucket.test/ci/zoo/{1}"));
  EXPECT_THAT(rules[0].ignore_query, ElementsAre("token"));
  EXPECT_EQ(rules[1].ttl, 90s);
  EXPECT_EQ(rules[2].action, Action::deny);
  EXPECT_EQ(rules[2].note, "use the bucket");
}

TEST(UrlMap, NeverLosesAPinQuietly) {
  EXPECT_EQ(mapping_refusal(R"({"sha265": "0"})"),
            R"(mapping of "http://h/a": unknown field "sha265"; did you mean "sha256"?)");
  EXPECT_THAT(mapping_refusal(R"({"sha256": ""})"), HasSubstr("64 hexadecimal digits"));
  EXPECT_THAT(mapping_refusal(R"({"sha256": 1})"), HasSubstr("make it a string"));
}

TEST(UrlMap, NamesWhatIsWrongWithAMapping) {
  EXPECT_THAT(mapping_refusal("null"), HasSubstr("{} to fetch the URL itself"));
  EXPECT_THAT(mapping_refusal(R"({"size": -1})"), HasSubstr("whole number"));
  EXPECT_THAT(mapping_refusal(R"({"path": "a/../b"})"), HasSubstr("a/../b"));
  EXPECT_THAT(mapping_refusal(R"(["http://h/", "s3://b/a"])"), HasSubstr("source 2"));
  EXPECT_THAT(mapping_refusal(R"("{BASE}/a")"), HasSubstr("no \"base\""));
  EXPECT_THAT(refusal(R"({"hf://o/r@main": {"commit": "0"}})"), HasSubstr("40 hexadecimal digits"));
}

TEST(UrlMap, NamesWhatIsWrongWithARule) {
  const auto mirror = [](std::string_view more) {
    return rule_refusal(fmt::format(R"("match": "http://h/**", "action": "mirror", {})", more));
  };
  EXPECT_THAT(rule_refusal(R"("action": "pass")"), HasSubstr("rule 1: \"match\" is missing"));
  EXPECT_THAT(rule_refusal(R"("match": "**", "action": "miror")"), HasSubstr("mean \"mirror\""));
  EXPECT_THAT(rule_refusal(R"("match": "**", "action": "pass", "ttl": 1)"), HasSubstr("only to"));
  EXPECT_THAT(mirror(R"("ttl": "never")"), HasSubstr("forever"));
  EXPECT_THAT(mirror(R"("sources": "http://n/{2}")"), HasSubstr("has 1 wildcard"));
  EXPECT_THAT(mirror(R"("sources": "http://n{1}")"), HasSubstr("put a / before {1}"));
}

TEST(UrlMap, NamesWhatIsWrongWithTheWhole) {
  EXPECT_THAT(refusal("[]"), HasSubstr("make it an object"));
  EXPECT_THAT(refusal(R"({"rules": []})"), HasSubstr("add \"version\": 1"));
  EXPECT_THAT(refusal(R"({"version": 3, "new": 1})"), HasSubstr("upgrade"));
  EXPECT_THAT(refusal(R"({"version": 1, "mapings": {}})"), HasSubstr("mean \"mappings\""));
  EXPECT_THAT(refusal(R"({"version": 1, "presets": ["model"]})"), HasSubstr("mean \"models\""));
  EXPECT_EQ(parse_url_map(std::string(max_map_size + 1, ' ')).error().code, Errc::too_large);
  EXPECT_THAT(load_url_map(example_file("absent.json")).error().message(),
              AllOf(HasSubstr("absent.json"), HasSubstr("No such file")));
  EXPECT_THAT(load_url_map(example_file("config")).error().message(), HasSubstr("directory"));
}

TEST(UrlMap, AllowsTwoSpellingsOfAKeyOnlyIfTheyAgree) {
  EXPECT_TRUE(parse_url_map(R"({"http://h/a": "http://b/1", "http://H:80/a": "http://b/1"})"));
  EXPECT_THAT(refusal(R"({"http://h/a": "http://b/1", "http://H:80/a": "http://b/2"})"),
              HasSubstr("also means \"http://h/a\""));
  EXPECT_THAT(refusal(R"({"http://h/a": "http://b/1", "http://h/a": "http://b/2"})"),
              HasSubstr("\"http://h/a\" is repeated"));
}

TEST(UrlMap, RefusesOnePathForTwoFiles) {
  EXPECT_THAT(refusal(R"({"http://h/a": {"path": "p"}, "http://h/b": {"path": "p"}})"),
              AllOf(HasSubstr("http://h/a"), HasSubstr("http://h/b"), HasSubstr("\"p\"")));
  EXPECT_TRUE(parse_url_map(R"({"version": 1, "base": "http://b", "mappings":
                                {"http://h/a": "{BASE}/p", "http://h/b": "{BASE}/p"}})"));
}

TEST(UrlMap, TheExampleLoads) {
  const UrlMap map = load_url_map(example_file("url_map.json")).value();
  EXPECT_TRUE(map.may_intercept("download.pytorch.org", 443));
  EXPECT_FALSE(map.mappings.items().empty());
}

TEST(ApiMapping, ReadsBackWhatItWrites) {
  const UrlMap map = parse_url_map(full_map).value();
  for (const auto& [url, mapping] : map.mappings.items()) {
    EXPECT_EQ(parse_mapping(dump_json(json_of(*mapping)), map.base).value(), *mapping) << url;
  }
}

TEST(ApiMapping, RefusesAMalformedOne) {
  for (const char* body : {"", "[]", "{}", R"({"url": 1})", R"({"url": "http://h/", "id": "x"})",
                           R"({"url": "http://h/", "sha256": "abc"})"}) {
    EXPECT_EQ(parse_mapping(body, "").error().code, Errc::invalid) << body;
  }
}

TEST(UrlMapProperty, ADamagedMapLoadsOrGetsOneLineWithARemedy) {
  constexpr std::string_view noise = "\"{}[],:*/.%\\ \n1a\xff";
  std::mt19937 random(1);
  int loaded = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string text(full_map);
    const std::size_t at = random() % text.size();
    text.replace(at, random() % 3, random() % 2, noise[at % noise.size()]);
    const Result<UrlMap> map = parse_url_map(text);
    if (map) {
      ++loaded;
      continue;
    }
    ASSERT_NE(map.error().remedy, "") << text;
    ASSERT_THAT(map.error().message(), testing::MatchesRegex("[ -~]+")) << text;
  }
  EXPECT_GT(loaded, 500);
}

TEST(UrlMapProperty, AValueOfAnyTypeAnywhereIsReadOrRefused) {
  const nlohmann::json clean = parse_json(full_map).value();
  const nlohmann::json strangers =
      parse_json(R"([null, true, -1, 0.5, "", [[]], {"a": 1}])").value();
  const nlohmann::json leaves = clean.flatten();
  for (const auto& leaf : leaves.items()) {
    for (nlohmann::json::json_pointer at(leaf.key()); !at.empty(); at.pop_back()) {
      for (const nlohmann::json& stranger : strangers) {
        nlohmann::json changed = clean;
        changed[at] = stranger;
        const Result<UrlMap> map = parse_url_map(dump_json(changed));
        ASSERT_TRUE(map || map.error().code == Errc::invalid) << dump_json(changed);
      }
    }
  }
}

}  // namespace
}  // namespace mm
