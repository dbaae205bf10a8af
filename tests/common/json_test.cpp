#include "common/json.h"

#include <gmock/gmock.h>

#include <random>

namespace mm {
namespace {

using namespace std::string_view_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string read(std::string_view text) { return dump_json(parse_json(text).value()); }
std::string refusal(std::string_view text) { return parse_json(text).error().message(); }

TEST(Json, ReadsEveryKindOfValue) {
  const std::string text = R"({"a":[null,true,-1,18446744073709551615,1.5,"x",{},[]]})";
  EXPECT_EQ(read(text), text);
  EXPECT_EQ(read("7"), "7");
}

TEST(Json, ReadsWhatEditorsSave) {
  EXPECT_EQ(read("\xef\xbb\xbf{\r\n\"a\": 1\r\n}\r\n"), R"({"a":1})");
  EXPECT_EQ(read("\xff\xfe\"\0\xe8\0\"\0"sv), "\"\xc3\xa8\"");
  EXPECT_EQ(read("\xfe\xff\0\"\0\xe8\0\""sv), "\"\xc3\xa8\"");
  EXPECT_EQ(read("// \"a\n[1, /* ] */ 2, # it's\n] // end"), "[1,2]");
  EXPECT_EQ(read(R"({"a": [1,],})"), R"({"a":[1]})");
}

TEST(Json, LeavesStringsAlone) {
  const std::string text = R"(["http://h/#,]","\\","\"/* ,}*/"])";
  EXPECT_EQ(read(text), text);
}

TEST(Json, RefusesWhatItWouldHaveToGuessAt) {
  for (const std::string_view text : {""sv, "// c"sv, "[,]"sv, "[1,,]"sv, "{} {}"sv, "{} /*"sv,
                                      "{}\0x"sv, "[1e999]"sv, "[\"\xe8\"]"sv, R"(["a)"sv}) {
    EXPECT_FALSE(parse_json(text)) << text;
  }
}

TEST(Json, NamesTheLineAndTheFixButNoValue) {
  EXPECT_THAT(refusal("/* 1\n2 */ {\"a\": 1\n\"b\": 2}"),
              AllOf(HasSubstr("line 3"), HasSubstr("commas")));
  EXPECT_THAT(refusal("{'a': 1}"),
              AllOf(HasSubstr("line 1, column 2"), HasSubstr("double quotes")));
  EXPECT_THAT(refusal("{\"a\": [1"), HasSubstr("unexpected end of input"));
  EXPECT_THAT(refusal("{\"token\": \"secret\n}"), Not(HasSubstr("secret")));
}

TEST(Json, AllowsARepeatedKeyOnlyWithTheSameValue) {
  EXPECT_EQ(read(R"({"a": {"b": 1}, "a": {"b": 1}})"), R"({"a":{"b":1}})");
  EXPECT_THAT(refusal(R"({"a": [{"b": null, "b": 2}]})"), HasSubstr(R"("a" > "b" is repeated)"));
}

TEST(Json, LimitsDepth) {
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  EXPECT_TRUE(parse_json(nested(max_json_depth)));
  EXPECT_THAT(refusal(nested(max_json_depth + 1)), HasSubstr("nested more than 64"));
  EXPECT_FALSE(parse_json(nested(1000000)));
}

TEST(Json, DumpsInvalidUtf8) { EXPECT_EQ(dump_json("a\xff"), "\"a\xef\xbf\xbd\""); }

TEST(JsonProperty, AgreesWithAStrictReaderOnStrictJson) {
  constexpr std::string_view alphabet = "[]\"\"\"\\,/*#1 \n";
  std::mt19937 random(1);
  int strict = 0;
  for (int round = 0; round < 30000; ++round) {
    std::string text = "[";
    for (auto n = random() % 9; n > 0; --n) text += alphabet[random() % alphabet.size()];
    text += ']';
    const Result<nlohmann::json> ours = parse_json(text);
    if (!nlohmann::json::accept(text)) continue;
    ++strict;
    ASSERT_TRUE(ours) << text;
    ASSERT_EQ(dump_json(*ours), nlohmann::json::parse(text).dump()) << text;
  }
  EXPECT_GT(strict, 1000);
}

}  // namespace
}  // namespace mm
