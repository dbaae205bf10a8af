#include "common/url.h"

#include <gmock/gmock.h>

#include <array>
#include <boost/url/parse.hpp>
#include <random>
#include <span>

#include "common/encoding.h"

namespace mm {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::Not;

std::string key(std::string_view text) { return Url::parse(text).value().str(); }
std::string spelling(std::string_view text) { return Url::parse(text).value().spelling(); }
std::string url_refusal(std::string_view text) { return Url::parse(text).error().message(); }

TEST(Url, NamesItsParts) {
  const Url url = Url::parse("https://[0:0::1]:8443/a/b?c=d?e").value();
  EXPECT_EQ(url.scheme(), "https");
  EXPECT_EQ(url.origin(), "https://[::1]:8443");
  EXPECT_EQ(url.authority(), "[::1]:8443");
  EXPECT_EQ(url.host(), "::1");
  EXPECT_EQ(url.port(), 8443);
  EXPECT_EQ(url.path(), "/a/b");
  EXPECT_EQ(url.query(), "c=d?e");
}

TEST(Url, HasEmptyPartsBeforeItIsAssigned) {
  const Url url;
  EXPECT_EQ(url.host(), "");
  EXPECT_EQ(url.path(), "");
  EXPECT_EQ(url.query(), "");
}

TEST(Url, NormalisesItsOrigin) {
  EXPECT_EQ(key(" \tHTTPS://Models.TEST:443/A.onnx#top\r\n"), "https://models.test/A.onnx");
  EXPECT_EQ(key("http://h.test:0080"), "http://h.test/");
  EXPECT_EQ(key("http://h.test:?q"), "http://h.test/?q");
  EXPECT_EQ(key("http://h.test:443/"), "http://h.test:443/");
  EXPECT_EQ(key("http://%48.test/"), "http://h.test/");
  EXPECT_EQ(Url::parse("https://h.test").value().port(), 443);
}

TEST(Url, RemovesDotSegmentsFromKeyAndSpellingAlike) {
  for (const char* dots : {"..", "%2e%2E", ".%2e", "%2E."}) {
    const std::string text = "http://h.test/zoo/"s + dots + "/other";
    EXPECT_EQ(key(text), "http://h.test/other");
    EXPECT_EQ(spelling(text), "http://h.test/other");
  }
  EXPECT_EQ(key("http://h.test/../../a/./b/.."), "http://h.test/a/");
  EXPECT_EQ(key("http://h.test/a//../b"), "http://h.test/a/b");
  EXPECT_EQ(key("http://h.test/.../.a/..b//?x=/../"), "http://h.test/.../.a/..b//?x=/../");
}

TEST(Url, KeepsAnEscapedSlashApartFromARealOne) {
  EXPECT_EQ(key("http://h.test/a%2f..%2fb"), "http://h.test/a%2F..%2Fb");
  EXPECT_EQ(key("http://h.test/%252e%252e/b"), "http://h.test/%252e%252e/b");
  EXPECT_EQ(spelling("http://h.test/a/..\\b"), "http://h.test/a/..%5Cb");
}

TEST(Url, GivesEverySpellingOfAFileOneKey) {
  EXPECT_EQ(key("http://h.test/mod\xc3\xa8le 1?a b"), "http://h.test/mod%C3%A8le%201?a%20b");
  EXPECT_EQ(key("http://h.test/%7e%41%c3%a8"), "http://h.test/~A%C3%A8");
  EXPECT_EQ(key("http://h.test/[a]|^{}"), key("http://h.test/%5Ba%5D%7C%5E%7B%7D"));
  EXPECT_EQ(key("http://h.test/100%?a=%zz&b=%4"), "http://h.test/100%25?a=%25zz&b=%254");
}

TEST(Url, SendsASignedQueryByteForByte) {
  const std::string text = "https://h.test/%7ea[1]?sig=a%2fb%3D%7E+c&list[]={x}|\\&rate=5%&&";
  EXPECT_EQ(spelling(text), text);
}

TEST(Url, RefusesWhatItCannotFetchSafely) {
  for (const std::string& text : {""s,
                                  "h.test/a"s,
                                  "ftp://h.test/"s,
                                  "file:///a"s,
                                  "http:/h.test"s,
                                  "http://"s,
                                  "http:///a"s,
                                  "http://:80/"s,
                                  "http://h.test:0/"s,
                                  "http://h.test:65536/"s,
                                  "http://h.test:+80/"s,
                                  "http://h.test:80:80/"s,
                                  "http://a.test\\b.test/"s,
                                  "http://a b/"s,
                                  "http://a..test/"s,
                                  "http://a%2Fb/"s,
                                  "http://[::1/"s,
                                  "http://[::1]x/"s,
                                  "http://[h.test]/"s,
                                  "http://[::1\0]/"s,
                                  "http://b\xc3\xbc.test/"s,
                                  "http://u@h.test/"s,
                                  "http://h.test/a\r\nX: y"s,
                                  "http://h.test/?\0"s,
                                  "http://h.test/#\x7f"s}) {
    EXPECT_EQ(Url::parse(text).error().code, Errc::invalid) << text;
  }
}

TEST(Url, RefusesOneThatIsOrWouldBecomeTooLong) {
  std::string text = "http://h.test/";
  text.resize(max_url_length, 'a');
  EXPECT_TRUE(Url::parse(text));
  EXPECT_EQ(Url::parse(text + "a").error().code, Errc::url_too_long);
  text[100] = ' ';
  EXPECT_EQ(Url::parse(text).error().code, Errc::url_too_long);
}

TEST(Url, RepeatsNoSecretInAnError) {
  for (const char* text :
       {"http://me:secret@h.test/", "http://me:secret/x@h.test/", "ftp://secret@h.test/",
        "me:secret@h.test", "http://h.test:x/?secret", "http://h.test/\x01?a=@secret"}) {
    EXPECT_THAT(url_refusal(text), Not(HasSubstr("secret")));
  }
  EXPECT_THAT(url_refusal("http://h.test:x/a@b"), HasSubstr("65535"));
  EXPECT_THAT(url_refusal("http://h.test/a\nb"), HasSubstr("h.test/a\\x0ab"));
}

TEST(Url, ResolvesAsInRfc3986) {
  const Url base = Url::parse("http://a/b/c/d;p?q/r").value();
  const auto target = [&](std::string_view text) { return base.resolve(text).value().spelling(); };
  EXPECT_EQ(target("g"), "http://a/b/c/g");
  EXPECT_EQ(target("/g"), "http://a/g");
  EXPECT_EQ(target("//g"), "http://g/");
  EXPECT_EQ(target("?y"), "http://a/b/c/d;p?y");
  EXPECT_EQ(target("#s"), "http://a/b/c/d;p?q/r");
  EXPECT_EQ(target(""), "http://a/b/c/d;p?q/r");
  EXPECT_EQ(target("../../../g"), "http://a/g");
  EXPECT_EQ(target("g?y/../x"), "http://a/b/c/g?y/../x");
  EXPECT_EQ(target("HTTPS://z/%7e"), "https://z/%7e");
  EXPECT_EQ(target(" 12:00 \xc3\xa8.bin "), "http://a/b/c/12:00%20%C3%A8.bin");
  EXPECT_FALSE(base.resolve("file:///a"));
  EXPECT_FALSE(base.resolve("//me@z/"));
}

std::string random_text(std::mt19937& random, std::span<const std::string_view> pieces) {
  std::string text;
  for (auto count = random() % 12; count > 0; --count) text += pieces[random() % pieces.size()];
  return text;
}

constexpr auto target_pieces = std::to_array<std::string_view>(
    {"/",   "/", "/", ".", "..",       "%2e", "%2E", "%2f", "%",  "%25", "2", "e", "a",
     "%41", "?", "#", " ", "\xc3\xa8", "%c3", "[",   "|",   "\\", "@",   ":", "&"});

TEST(UrlProperty, KeyAndSpellingAreStableAndNameOneResource) {
  std::mt19937 random(1);
  for (int round = 0; round < 20000; ++round) {
    const std::string text = "http://h.test/" + random_text(random, target_pieces);
    const Url url = Url::parse(text).value();
    ASSERT_EQ(key(url.str()), url.str()) << text;
    ASSERT_EQ(key(url.spelling()), url.str()) << text;
    ASSERT_EQ(spelling(url.spelling()), url.spelling()) << text;
    ASSERT_EQ(percent_decode(url.spelling()), percent_decode(url.str())) << text;
    ASSERT_TRUE(boost::urls::parse_uri(url.str()).has_value()) << text;
    const std::string path = std::string(url.path()) + "/";
    ASSERT_THAT(path, Not(testing::AnyOf(HasSubstr("/./"), HasSubstr("/../")))) << text;
  }
}

TEST(UrlProperty, WhateverIsAcceptedHasTheHostThatAStrictParserSees) {
  constexpr auto pieces = std::to_array<std::string_view>(
      {"a", "B", "a", ".", ":", "80", "[::1]", "[", "]", "@", "\\", "/", "?", "#", "%41", "\t"});
  std::mt19937 random(2);
  int accepted = 0;
  for (int round = 0; round < 20000; ++round) {
    const std::string text = "http://" + random_text(random, pieces);
    const Result<Url> url = Url::parse(text);
    if (!url) continue;
    ++accepted;
    const boost::urls::url_view strict = boost::urls::parse_uri(url->str()).value();
    ASSERT_EQ(strict.host_address(), url->host()) << text;
    ASSERT_EQ(strict.has_port() ? strict.port_number() : 80, url->port()) << text;
    ASSERT_TRUE(url->spelling().starts_with(std::string(url->origin()) + "/")) << text;
  }
  EXPECT_GT(accepted, 1000);
}

}  // namespace
}  // namespace mm
