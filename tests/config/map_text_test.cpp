#include "config/map_text.h"

#include <gmock/gmock.h>

namespace mm {
namespace {

Mapping noted(const std::string& name, const std::string& note = "n") {
  return {.url = Url::parse("http://h/" + name).value(), .note = note};
}

std::string with(std::string_view text, const Mapping& mapping) {
  const Result<std::string> edited = with_mappings(text, {&mapping, 1});
  return edited ? *edited : edited.error().message();
}

std::string without(std::string_view text, const std::string& name) {
  return without_mappings(text, std::array{noted(name).url}).value();
}

TEST(MapText, AddsOneLineInOrderAndKeepsComments) {
  const std::string before = R"({ // ours
    "http://h/a": {},  // first
    // about c
    "http://h/c": {}
})";
  const std::string after = with(before, noted("b"));
  EXPECT_EQ(after, R"({ // ours
    "http://h/a": {},  // first
    "http://h/b": {"note": "n"},
    // about c
    "http://h/c": {}
})");
  EXPECT_EQ(without(after, "b"), before);
}

TEST(MapText, FollowsLineEndsTabsTrailingCommasAndABom) {
  EXPECT_EQ(
      with("\xef\xbb\xbf{\r\n\t\"http://h/a\": {},\r\n}\r\n", noted("b")),
      "\xef\xbb\xbf{\r\n\t\"http://h/a\": {},\r\n\t\"http://h/b\": {\"note\": \"n\"},\r\n}\r\n");
}

TEST(MapText, PutsTheCommaOfTheLastMemberBeforeItsComment) {
  const std::string before = "{\n \"http://h/a\": {} # x\n}";
  const std::string after = with(before, noted("b"));
  EXPECT_EQ(after, "{\n \"http://h/a\": {}, # x\n \"http://h/b\": {\"note\": \"n\"}\n}");
  EXPECT_EQ(without(after, "b"), before);
}

TEST(MapText, AppendsWhereTheKeysAreNotSorted) {
  EXPECT_EQ(with(R"({"http://h/c": {}, "http://h/a": {}})", noted("b")),
            R"({"http://h/c": {}, "http://h/a": {}, "http://h/b": {"note": "n"}})");
}

TEST(MapText, MakesTheMapOrItsMappingsIfThereAreNone) {
  const std::string expected =
      "{\n  \"version\": 1,\n  \"mappings\": {\n    \"http://h/a\": {\"note\": \"n\"}\n  }\n}\n";
  for (const char* text :
       {"", "{\n  \"version\": 1\n}\n", "{\n  \"version\": 1,\n  \"mappings\": null\n}\n"}) {
    EXPECT_EQ(with(text, noted("a")), expected) << text;
  }
}

TEST(MapText, ChangesOnlyTheFieldThatDiffersUnderAnySpellingOfTheUrl) {
  Mapping mapping = noted("a", "new");
  mapping.size = 3;
  EXPECT_EQ(with("{\"HTTP://H:80/%61\": {\n \"note\": \"old\",\n \"size\": \"3\"\n}}", mapping),
            "{\"HTTP://H:80/%61\": {\n \"note\": \"new\",\n \"size\": \"3\"\n}}");
}

TEST(MapText, UsesTheBaseAndLeavesOutThePathThatItImplies) {
  Mapping mapping = noted("a", "");
  mapping.sources = {Url::parse("http://b/x/a").value()};
  mapping.path = "x/a";
  EXPECT_THAT(with(R"({"version": 1, "base": "http://b"})", mapping),
              testing::HasSubstr(R"({"sources": ["{BASE}/x/a"]})"));
}

TEST(MapText, MakesManyChangesAtOnceAsItWouldOneByOne) {
  const std::vector<Mapping> changes = {noted("a"), noted("b", "new"), noted("c"),
                                        noted("d"), noted("e"),        noted("f"),
                                        noted("g"), noted("g", "last")};
  for (const std::string text :
       {"", R"({"http://h/b": {}, "http://h/e": {"note": "old"}})",
        "{\r\n \"http://h/e\": \"http://m/e\", // x\r\n \"http://h/b\": {} # y\r\n}"}) {
    std::string expected = text;
    for (const Mapping& change : changes) expected = with(expected, change);
    EXPECT_EQ(with_mappings(text, changes).value(), expected);
  }
}

// Outlining the text again for each would take this past any test's time limit.
TEST(MapText, ChangesAndAddsThousands) {
  std::vector<Mapping> old_ones;
  std::vector<Mapping> all;
  for (int number = 0; number < 6000; ++number) {
    if (number % 2 == 0) old_ones.push_back(noted(std::to_string(number), "old"));
    all.push_back(noted(std::to_string(number)));
  }
  EXPECT_TRUE(with_mappings(with_mappings("", old_ones).value(), all).value() ==
              with_mappings("", all).value());
}

TEST(MapText, RefusesToMakeAMapThatCannotBeRead) {
  Mapping mapping = noted("b");
  mapping.path = "p";
  EXPECT_FALSE(with_mappings(R"({"http://h/a": {"path": "p"}})", {&mapping, 1}));
}

TEST(MapText, AddsRulesToAFlatMapOnce) {
  const Rule rule{.match = Pattern::parse("http://h/**").value(), .action = Action::pass};
  const std::string once = with_rules(R"({"http://h/a": {}})", {&rule, 1}).value();
  EXPECT_EQ(parse_url_map(once)->rules.size(), 1);
  EXPECT_EQ(parse_url_map(once)->mappings.items().size(), 1);
  EXPECT_EQ(with_rules(once, {&rule, 1}).value(), once);
}

}  // namespace
}  // namespace mm
