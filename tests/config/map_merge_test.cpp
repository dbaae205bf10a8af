#include "config/map_merge.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <boost/algorithm/string/replace.hpp>
#include <optional>
#include <string>

#include "config/url_map.h"

namespace mm {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string pin_line(char name, char digit, std::string_view end = "") {
  return fmt::format("    \"http://h/{}\": {{\"sha256\": \"{}\"}}{}\n", name,
                     std::string(64, digit), end);
}

std::string map_of_lines(const std::string& lines, std::string_view field = "mappings") {
  return fmt::format("{{\n  \"version\": 1,\n  \"{}\": {}\n{}  {}\n}}\n", field,
                     field == "rules" ? '[' : '{', lines, field == "rules" ? ']' : '}');
}

std::string conflict_of(const std::string& ours, const std::string& theirs,
                        const std::optional<std::string>& base = std::nullopt) {
  return fmt::format("<<<<<<< HEAD\n{}{}=======\n{}>>>>>>> other\n", ours,
                     base ? "||||||| base\n" + *base : "", theirs);
}

std::string merged_or_error(const std::string& text) {
  const Result<MergedMap> merged = merge_map(text);
  return merged ? merged->text : "error: " + merged.error().message();
}

TEST(MapMerge, EveryReaderNamesTheFirstMarker) {
  const Result<UrlMap> map = parse_url_map(map_of_lines(conflict_of("", "")));
  ASSERT_FALSE(map);
  EXPECT_THAT(map.error().message(),
              AllOf(HasSubstr("line 4"), HasSubstr("<<<<<<<"), HasSubstr("map merge")));
}

TEST(MapMerge, BothSidesAreSortedWithTheirComments) {
  const std::string text =
      map_of_lines(pin_line('c', '3') + conflict_of("    # Why b\n" + pin_line('b', '2'),
                                                    pin_line('a', '1', " // Why a")));
  const std::string expected = map_of_lines(pin_line('a', '1', ", // Why a") + "    # Why b\n" +
                                            pin_line('b', '2', ",") + pin_line('c', '3'));
  EXPECT_EQ(merged_or_error(text), expected);
  EXPECT_EQ(merged_or_error(expected), expected);
  const auto for_windows = [](const std::string& plain) {
    return "\xef\xbb\xbf" + boost::replace_all_copy(plain, "\n", "\r\n");
  };
  EXPECT_EQ(merged_or_error(for_windows(text)), for_windows(expected));
}

TEST(MapMerge, TwoPinsForOneUrlAreRefused) {
  const std::string ours = pin_line('a', '1');
  const std::string theirs = boost::replace_all_copy(pin_line('a', '2'), "//h", "//H:80");
  for (const std::string& lines : {conflict_of(ours, theirs), conflict_of(ours, theirs, ""),
                                   conflict_of(ours, theirs, pin_line('a', '0'))}) {
    EXPECT_THAT(merged_or_error(map_of_lines(lines)),
                AllOf(HasSubstr("error: \"http://h/a\" is pinned to 111"), HasSubstr("to 222")));
  }
  EXPECT_THAT(merged_or_error(map_of_lines(ours + pin_line('a', '2'))), HasSubstr("is repeated"));
}

TEST(MapMerge, TheAncestorTellsWhichSideHasChangedOrRemovedAnEntry) {
  const std::string base = pin_line('a', '0') + pin_line('b', '2');
  const Result<MergedMap> merged =
      merge_map(map_of_lines(conflict_of(base + pin_line('c', '3'), pin_line('a', '1'), base)));
  ASSERT_TRUE(merged);
  EXPECT_EQ(merged->text, map_of_lines(pin_line('a', '1', ",") + pin_line('c', '3')));
  EXPECT_THAT(merged->notes,
              testing::ElementsAre(HasSubstr("/a\" is changed"), HasSubstr("/b\" is removed")));
  EXPECT_THAT(merged_or_error(map_of_lines(conflict_of("", pin_line('a', '1'), base))),
              HasSubstr("removed on the other"));
}

TEST(MapMerge, ASnapshotIncludesTheFilesOfBothSides) {
  const auto snapshot = [](std::string_view include) {
    return fmt::format("    \"hf://o/r@main\": {{\"commit\": \"{}\"{}}}\n", std::string(40, 'a'),
                       include);
  };
  const std::string some = snapshot(R"(, "include": ["x"])");
  EXPECT_EQ(merged_or_error(map_of_lines(conflict_of(some, snapshot(R"(, "include": ["y"])")))),
            map_of_lines(snapshot(R"(, "include": ["x", "y"])")));
  EXPECT_EQ(merged_or_error(map_of_lines(conflict_of(some, snapshot("")))),
            map_of_lines(snapshot("")));
}

TEST(MapMerge, RulesKeepTheirOrder) {
  const auto rule = [](char host, std::string_view action, std::string_view end = ",") {
    return fmt::format("    {{\"match\": \"http://{}/**\", \"action\": \"{}\"}}{}\n", host, action,
                       end);
  };
  const std::string last = rule('a', "deny", "");
  EXPECT_EQ(merged_or_error(
                map_of_lines(conflict_of(rule('z', "pass"), rule('y', "pass")) + last, "rules")),
            map_of_lines(rule('z', "pass") + rule('y', "pass") + last, "rules"));
  EXPECT_THAT(merged_or_error(map_of_lines(conflict_of(rule('a', "pass"), last), "rules")),
              HasSubstr("another value on each side"));
}

TEST(MapMerge, ANewDenyRuleComesBeforeTheOtherSidesNewRules) {
  const std::string pass = R"(    {"match": "http://a/**", "action": "pass"})";
  const std::string deny = R"(    {"match": "http://a/bad/**", "action": "deny"})";
  for (const std::string& conflict :
       {conflict_of(pass + "\n", deny + "\n"), conflict_of(deny + "\n", pass + "\n")}) {
    const Result<MergedMap> merged = merge_map(map_of_lines(conflict, "rules"));
    ASSERT_TRUE(merged);
    EXPECT_EQ(merged->text, map_of_lines(fmt::format("{},\n{}\n", deny, pass), "rules"));
    EXPECT_THAT(merged->notes, ::testing::Contains(HasSubstr("check their order")));
  }
}

TEST(MapMerge, TheDenyRulesOfBothSidesStayInForce) {
  const auto rule = [](char host, std::string_view action) {
    return fmt::format("    {{\"match\": \"http://{}/**\", \"action\": \"{}\"}},\n", host, action);
  };
  const auto rules = [](const std::string& lines) {
    return map_of_lines(lines + R"(    {"match": "**", "action": "pass"})" + "\n", "rules");
  };
  EXPECT_EQ(merged_or_error(
                rules(conflict_of(rule('a', "deny") + rule('b', "mirror"), rule('c', "deny")))),
            rules(rule('a', "deny") + rule('c', "deny") + rule('b', "mirror")));
  EXPECT_THAT(merged_or_error(rules(conflict_of(rule('a', "pass") + rule('b', "deny"),
                                                rule('c', "pass") + rule('d', "deny")))),
              HasSubstr("no order of the rules"));
}

TEST(MapMerge, AShortMapMergesWithAFullOne) {
  EXPECT_EQ(merged_or_error(
                conflict_of("{\n" + pin_line('b', '2') + "}\n", map_of_lines(pin_line('a', '1')))),
            boost::replace_all_copy(map_of_lines(pin_line('a', '1', ",") + pin_line('b', '2')),
                                    "  ", "    "));
}

TEST(MapMerge, NoCutOfAConflictGivesABrokenMap) {
  const std::string text = map_of_lines(conflict_of(pin_line('b', '2'), pin_line('a', '1'), ""));
  for (std::size_t at = 0; at < text.size(); ++at) {
    for (const std::string& part : {text.substr(0, at), std::string(text).erase(at, 1)}) {
      const Result<MergedMap> merged = merge_map(part);
      EXPECT_TRUE(!merged || parse_url_map(merged->text)) << part;
    }
  }
  EXPECT_THAT(merged_or_error(map_of_lines("<<<<<<< HEAD\n")), HasSubstr("line 4 has no end"));
}

}  // namespace
}  // namespace mm
