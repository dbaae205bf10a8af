#include "common/ip.h"

#include <gtest/gtest.h>
#include <netinet/in.h>

namespace mm {
namespace {

using namespace std::string_view_literals;

IpAddress ip(std::string_view text) { return IpAddress::parse(text).value(); }
bool holds(std::string_view network, std::string_view address) {
  return Cidr::parse(network).value().contains(ip(address));
}

TEST(IpAddress, SeesThroughEverySpellingOfLoopback) {
  for (const char* text : {"127.0.0.1", "127.1", "0x7f.1", "0177.0.0.1", "2130706433",
                           "::ffff:127.0.0.1", "[::ffff:7f00:1]"}) {
    EXPECT_EQ(ip(text).str(), "127.0.0.1") << text;
  }
  EXPECT_TRUE(ip("127.9.9.9").is_loopback());
  EXPECT_TRUE(ip("::1").is_loopback());
  EXPECT_FALSE(ip("128.0.0.1").is_loopback());
  EXPECT_FALSE(ip("::7f00:1").is_loopback());
}

TEST(IpAddress, KnowsTheUnspecifiedOnes) {
  EXPECT_TRUE(ip("0.0.0.0").is_unspecified());
  EXPECT_TRUE(ip("::").is_unspecified());
  EXPECT_FALSE(ip("0.0.0.1").is_unspecified());
}

TEST(IpAddress, DropsAZone) { EXPECT_EQ(ip("FE80:0::1%eth0").str(), "fe80::1"); }

TEST(IpAddress, IsNotFoundInOtherText) {
  for (const std::string_view text :
       {""sv, "host"sv, "1.2.3.4.5"sv, "256.0.0.1"sv, "1.2.3.4 x"sv, "1.2.3.4\0x"sv, ":::"sv}) {
    EXPECT_FALSE(IpAddress::parse(text)) << text;
  }
}

TEST(Endpoint, TakesTheFormsOfListen) {
  EXPECT_EQ(Endpoint::parse("127.0.0.1:0").value().str(), "127.0.0.1:0");
  EXPECT_EQ(Endpoint::parse("[::1]:8080").value().str(), "[::1]:8080");
  EXPECT_EQ(Endpoint::parse("localhost:8080").value().str(), "127.0.0.1:8080");
  EXPECT_EQ(Endpoint::parse(":8080").value().str(), "0.0.0.0:8080");
  for (const char* text : {"", "8080", "127.0.0.1", "::1", "h.test:80", ":65536", "10:80"}) {
    EXPECT_FALSE(Endpoint::parse(text)) << text;
  }
}

TEST(Endpoint, ComesFromASocketAddress) {
  const sockaddr_in v4{
      .sin_family = AF_INET, .sin_port = htons(80), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const sockaddr_in6 v6{
      .sin6_family = AF_INET6, .sin6_port = htons(81), .sin6_addr = in6addr_loopback};
  EXPECT_EQ(Endpoint::from(reinterpret_cast<const sockaddr&>(v4)).value().str(), "127.0.0.1:80");
  EXPECT_EQ(Endpoint::from(reinterpret_cast<const sockaddr&>(v6)).value().str(), "[::1]:81");
  EXPECT_FALSE(Endpoint::from(sockaddr{.sa_family = AF_UNIX}));
}

TEST(Cidr, EndsExactlyAtItsPrefix) {
  EXPECT_TRUE(holds("172.16.0.0/12", "172.31.255.255"));
  EXPECT_FALSE(holds("172.16.0.0/12", "172.32.0.0"));
  EXPECT_TRUE(holds("10.1.2.3/8", "::ffff:10.9.9.9"));
  EXPECT_TRUE(holds("fc00::/7", "fdff::1"));
  EXPECT_FALSE(holds("fc00::/7", "fe00::"));
  EXPECT_TRUE(holds("10.0.0.1", "10.0.0.1"));
  EXPECT_FALSE(holds("10.0.0.1", "10.0.0.0"));
  EXPECT_TRUE(holds("0.0.0.0/0", "203.0.113.1"));
  EXPECT_FALSE(holds("0.0.0.0/0", "::1"));
}

TEST(Cidr, RefusesShorthandThatWouldMeanAnotherNetwork) {
  for (const char* text : {"10/8", "010.0.0.0/8", "10.0.0.0/", "10.0.0.0/33", "::/129", "lan"}) {
    EXPECT_FALSE(Cidr::parse(text)) << text;
  }
}

}  // namespace
}  // namespace mm
