#include "server/policy/address_filter.h"

#include <gtest/gtest.h>

// These only judge addresses. Nothing here opens a connection.
namespace mm {
namespace {

IpAddress ip(std::string_view text) { return IpAddress::parse(text).value(); }
Url link_to(const std::string& authority) { return Url::parse("http://" + authority).value(); }

UpstreamSettings allowing(std::string_view network) {
  return {.allowed = {Cidr::parse(network).value()}};
}

std::optional<Errc> refusal(const Result<void>& checked) {
  return checked ? std::nullopt : std::optional(checked.error().code);
}

std::optional<Errc> resolved(const std::string& authority, std::string_view address,
                             Purpose purpose, const UpstreamSettings& settings = {},
                             const std::optional<Endpoint>& self = {}) {
  const Url url = link_to(authority);
  return refusal(check_address(url, {ip(address), url.port()}, purpose, settings, self));
}

TEST(IsPublic, NotLoopbackPrivateLinkLocalOrMulticast) {
  for (const char* address : {"0.0.0.0",
                              "0.1.2.3",
                              "10.0.0.0",
                              "10.255.255.255",
                              "100.64.0.0",
                              "100.127.255.255",
                              "127.0.0.1",
                              "127.255.255.255",
                              "169.254.0.0",
                              "169.254.255.255",
                              "172.16.0.0",
                              "172.31.255.255",
                              "192.0.0.192",
                              "192.168.0.1",
                              "198.18.0.1",
                              "224.0.0.1",
                              "255.255.255.255",
                              "::",
                              "::1",
                              "fc00::1",
                              "fdff::1",
                              "fe80::1",
                              "fec0::1",
                              "ff02::1"}) {
    EXPECT_FALSE(is_public(ip(address))) << address;
  }
}

TEST(IsPublic, TheNeighboursOfThoseNetworksAre) {
  for (const char* address : {"1.0.0.0", "9.255.255.255", "11.0.0.0", "100.63.255.255",
                              "100.128.0.0", "128.0.0.0", "169.253.255.255", "172.15.255.255",
                              "172.32.0.0", "192.169.0.0", "223.255.255.255", "2600::1"}) {
    EXPECT_TRUE(is_public(ip(address))) << address;
  }
}

TEST(IsPublic, SeesThroughAnIpv4AddressInsideAnIpv6One) {
  for (const char* address : {"::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::10.0.0.1",
                              "64:ff9b:1::a00:1", "2002:a00:1::", "2001:0:a00:1::"}) {
    EXPECT_FALSE(is_public(ip(address))) << address;
  }
  for (const char* address : {"::ffff:11.0.0.1", "64:ff9b::11.0.0.1", "2002:b00:1::"}) {
    EXPECT_TRUE(is_public(ip(address))) << address;
  }
}

TEST(CheckName, KnowsEverySpellingOfLoopback) {
  for (const char* host :
       {"localhost", "LOCALHOST.", "a.localhost", "127.1", "0x7f.1", "0177.0.0.1", "2130706433",
        "127.0.0.1.", "[::1]", "[::ffff:7f00:1]", "0"}) {
    EXPECT_EQ(refusal(check_name(link_to(host), Purpose::request, {})), Errc::address_refused)
        << host;
  }
  EXPECT_TRUE(check_name(link_to("localhost.example"), Purpose::request, {}));
}

TEST(CheckName, JudgesATunnelsPortWhenAParentProxyHidesTheAddress) {
  const UpstreamSettings behind_proxy{.proxy = "http://proxy.test"};

  EXPECT_FALSE(check_name(link_to("zoo.test:25"), Purpose::tunnel, behind_proxy));
  EXPECT_TRUE(check_name(link_to("zoo.test:443"), Purpose::tunnel, behind_proxy));
  EXPECT_TRUE(check_name(link_to("zoo.test:25"), Purpose::tunnel, {}));
}

TEST(CheckAddress, GoesByWhatTheNameResolvedTo) {
  EXPECT_EQ(resolved("zoo.test", "11.0.0.1", Purpose::request), std::nullopt);
  EXPECT_EQ(resolved("zoo.test", "10.0.0.1", Purpose::request), Errc::address_refused);
  EXPECT_EQ(resolved("zoo.test:443", "fd00::1", Purpose::tunnel), Errc::address_refused);
}

TEST(CheckAddress, OpensOnlyTheNetworksThatAreListed) {
  const UpstreamSettings settings = allowing("10.1.0.0/16");

  EXPECT_EQ(resolved("zoo.test", "10.1.255.255", Purpose::request, settings), std::nullopt);
  EXPECT_EQ(resolved("zoo.test", "::ffff:10.1.0.1", Purpose::request, settings), std::nullopt);
  EXPECT_EQ(resolved("zoo.test", "10.2.0.0", Purpose::request, settings), Errc::address_refused);
}

TEST(CheckAddress, TunnelsGoToWebPortsOrToListedAddresses) {
  EXPECT_EQ(resolved("zoo.test:80", "11.0.0.1", Purpose::tunnel), std::nullopt);
  EXPECT_EQ(resolved("zoo.test:443", "11.0.0.1", Purpose::tunnel), std::nullopt);
  EXPECT_EQ(resolved("zoo.test:22", "11.0.0.1", Purpose::tunnel), Errc::address_refused);
  EXPECT_EQ(resolved("zoo.test:22", "11.0.0.1", Purpose::tunnel, allowing("11.0.0.1")),
            std::nullopt);
  EXPECT_EQ(resolved("zoo.test:8443", "11.0.0.1", Purpose::request), std::nullopt);
}

TEST(CheckAddress, TheMirrorItselfIsALoopEvenIfItIsListed) {
  const UpstreamSettings settings = allowing("127.0.0.0/8");
  const auto listening_on = [&](const char* self, const std::string& authority) {
    return resolved(authority, "127.0.0.1", Purpose::request, settings,
                    Endpoint::parse(self).value());
  };

  EXPECT_EQ(listening_on("127.0.0.1:8080", "zoo.test:8080"), Errc::loop);
  EXPECT_EQ(listening_on(":8080", "zoo.test:8080"), Errc::loop);
  EXPECT_EQ(listening_on("127.0.0.1:8080", "zoo.test:8081"), std::nullopt);
  EXPECT_EQ(listening_on("127.0.0.2:8080", "zoo.test:8080"), std::nullopt);
}

}  // namespace
}  // namespace mm
