#include "config/pattern.h"

#include <gmock/gmock.h>

#include <random>

namespace mm {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

bool matches(std::string_view pattern, std::string_view url) {
  return Pattern::parse(pattern).value().matches(Url::parse(url).value());
}

std::vector<std::string> captures(std::string_view text, std::string_view url) {
  const Pattern pattern = Pattern::parse(text).value();
  const Url parsed = Url::parse(url).value();
  const Captures found = pattern.captures(parsed).value();
  EXPECT_EQ(found.size(), pattern.wildcards());
  return {found.begin(), found.end()};
}

TEST(Pattern, OneStarStaysInItsSegmentAndTwoDoNot) {
  EXPECT_TRUE(matches("https://h.test/*/a.onnx", "https://h.test/x%2Fy/a.onnx"));
  EXPECT_FALSE(matches("https://h.test/*/a.onnx", "https://h.test/x/y/a.onnx"));
  EXPECT_TRUE(matches("https://h.test/**/*.onnx", "https://h.test/x/y/a.onnx"));
  EXPECT_TRUE(matches("https://h.test/**/*.onnx", "https://h.test/a.onnx"));
  EXPECT_FALSE(matches("https://h.test/zoo/**", "https://h.test/zoology/a"));
  EXPECT_FALSE(matches("https://h.test/zoo/**", "https://h.test/zoo/%2e%2e/a"));
}

TEST(Pattern, NeverMatchesAnotherHost) {
  EXPECT_TRUE(matches("https://*.h.test/**", "https://a.h.test/"));
  EXPECT_FALSE(matches("https://*.h.test/**", "https://a.b.h.test/"));
  EXPECT_TRUE(matches("https://**.h.test/**", "https://a.b.h.test/"));
  for (const char* url :
       {"https://h.test/", "https://evilh.test/", "https://evil/.h.test/", "https://evil?.h.test/",
        "https://a.h.test.evil/", "https://a.h.test:8443/", "http://a.h.test/"}) {
    EXPECT_FALSE(matches("https://*.h.test/**", url)) << url;
    EXPECT_FALSE(matches("https://**.h.test/**", url)) << url;
  }
}

TEST(Pattern, IsNormalisedLikeAUrl) {
  EXPECT_TRUE(matches(" HTTPS://H.test:443/a/../my %7e*#x", "https://h.test/my%20~model"));
  EXPECT_TRUE(matches("http://[0::1]:81/**", "http://[::1]:81/a"));
  EXPECT_TRUE(matches("https://h.test/**", "https://h.test./a"));
  EXPECT_FALSE(matches("https://h.test/A", "https://h.test/a"));
}

TEST(Pattern, LooksAtTheQueryOnlyIfItHasOne) {
  EXPECT_TRUE(matches("https://h.test/a", "https://h.test/a?b"));
  EXPECT_FALSE(matches("https://h.test/**.onnx", "https://h.test/a?b.onnx"));
  EXPECT_TRUE(matches("https://h.test/**?raw=true", "https://h.test/a?raw=true"));
  EXPECT_FALSE(matches("https://h.test/**?raw=true", "https://h.test/a"));
}

TEST(Pattern, CapturesEveryWildcardFromTheLeft) {
  EXPECT_THAT(captures("*://*.h.test:*/**/*.*?id=*", "https://a.h.test/b/c/d.e.f?id=g&h"),
              ElementsAre("https", "a", "443", "b/c", "d", "e.f", "g&h"));
  EXPECT_THAT(captures("http://**/x/*", "http://h.test:81/x/a"), ElementsAre("h.test:81", "a"));
  EXPECT_THAT(captures("http://**", "http://h.test/a?b"), ElementsAre("h.test/a"));
  EXPECT_THAT(captures("**", "http://h.test/a?b"), ElementsAre("http://h.test/a"));
}

TEST(Pattern, ReachesAHostOnThePortsOfItsSchemes) {
  const Pattern secure = Pattern::parse("https://h.test/a/**").value();
  EXPECT_TRUE(secure.reaches("h.test", 443));
  EXPECT_FALSE(secure.reaches("h.test", 80));
  EXPECT_FALSE(secure.reaches("g.test", 443));
  EXPECT_FALSE(secure.is_host_wide());
  const Pattern either = Pattern::parse("*://h.test/**").value();
  EXPECT_TRUE(either.reaches("h.test", 80));
  EXPECT_FALSE(either.reaches("h.test", 81));
  EXPECT_TRUE(either.is_host_wide());
}

TEST(Pattern, RefusesWhatWouldNotMeanWhatItSeemsTo) {
  for (const char* text :
       {"", "*", "h.test/**", "ftp://h.test/**", "https:///a", "https://h.test**",
        "https://**h.test/", "https://h.**/", "https://u@h.test/", "https://h.test:8*/",
        "https://h.test/***", "https://h.test/\x01"}) {
    EXPECT_FALSE(Pattern::parse(text)) << text;
  }
  EXPECT_THAT(Pattern::parse("https://h.test").error().message(), HasSubstr("end it in /**"));
}

// A matcher that backtracks would not finish these within the test's time limit.
TEST(Pattern, GivesUpOnAHostileUrlAtOnce) {
  const std::string url = "http://h.test/" + std::string(16000, 'a');
  EXPECT_FALSE(matches("http://h.test/*a*a*a*a*a*a*a*a*b", url));
  EXPECT_FALSE(matches("http://h.test/**a**a*a**a*a**a*a**a*b", url));
}

// The definition, tried every way. `after_slash` says that the pattern so far ends in a slash.
bool matches_slowly(std::string_view glob, std::string_view text, bool after_slash = false) {
  if (glob.empty()) return text.empty();
  if (!glob.starts_with('*')) {
    return text.starts_with(glob[0]) &&
           matches_slowly(glob.substr(1), text.substr(1), glob[0] == '/');
  }
  if (after_slash && glob.starts_with("**/") && matches_slowly(glob.substr(3), text, true)) {
    return true;
  }
  const std::size_t stars = glob.starts_with("**") ? 2 : 1;
  const std::size_t longest = stars == 2 ? text.size() : std::min(text.find('/'), text.size());
  for (std::size_t taken = 0; taken <= longest; ++taken) {
    if (matches_slowly(glob.substr(stars), text.substr(taken))) return true;
  }
  return false;
}

std::string random_text(std::mt19937& random, std::string_view alphabet) {
  std::string text;
  for (auto n = random() % 10; n > 0; --n) text += alphabet[random() % alphabet.size()];
  return text;
}

std::string filled_in(std::string glob, const Captures& found) {
  for (const std::string_view capture : found) {
    const std::size_t at = glob.find('*');
    glob.replace(at, glob.substr(at).starts_with("**") ? 2 : 1, capture);
  }
  return glob;
}

TEST(GlobProperty, AgreesWithTheDefinitionAndItsCapturesRebuildTheText) {
  std::mt19937 random(1);
  int matched = 0;
  for (int round = 0; round < 200000; ++round) {
    const std::string glob = random_text(random, "ab/***");
    const std::string text = random_text(random, "aab/");
    if (glob.find("***") != std::string::npos) continue;
    Captures found;
    const bool is_match = Glob(glob, '/').matches(text, &found);
    ASSERT_EQ(is_match, matches_slowly(glob, text)) << glob << " on " << text;
    if (!is_match || glob.find("/**/") != std::string::npos) continue;
    ++matched;
    ASSERT_EQ(filled_in(glob, found), text) << glob;
  }
  EXPECT_GT(matched, 5000);
}

TEST(PatternProperty, WhatMatchesIsOnAHostThatItReaches) {
  std::mt19937 random(2);
  int matched = 0;
  for (int round = 0; round < 30000; ++round) {
    const std::string text = "http://" + random_text(random, "aa***.:1").substr(0, 3) + ".t/**";
    const Result<Pattern> pattern = Pattern::parse(text);
    const Result<Url> url = Url::parse("http://" + random_text(random, "aaaa./?:1") + ".t/");
    if (!pattern || !url || !pattern->matches(*url)) continue;
    ++matched;
    ASSERT_TRUE(pattern->reaches(url->host(), url->port())) << text << " on " << url->str();
    ASSERT_TRUE(url->host().ends_with(".t")) << text << " on " << url->str();
  }
  EXPECT_GT(matched, 200);
}

}  // namespace
}  // namespace mm
