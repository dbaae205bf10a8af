#include "server/policy/secrets.h"

#include <gtest/gtest.h>

namespace mm {
namespace {

TEST(Conceal, HidesTheValuesThatSignALinkAndKeepsThemApart) {
  const Secrets secrets("key");

  for (const std::string name : {"token", "X-Amz-Signature", "X-Amz-Credential", "sig", "%74oken",
                                 "X-Goog-Signature", "Key-Pair-Id", "access_token", "jwt"}) {
    const std::string before_value = "https://zoo.test/a?v=1&" + name + "=";
    const std::string shown = secrets.conceal(before_value + "s3cr3t");
    EXPECT_TRUE(shown.starts_with(before_value)) << shown;
    EXPECT_EQ(shown.find("s3cr3t"), std::string::npos) << shown;
    EXPECT_NE(shown, secrets.conceal(before_value + "other"));
    EXPECT_NE(shown, Secrets("another key").conceal(before_value + "s3cr3t"));
  }
}

TEST(Conceal, LeavesOtherUrlsAlone) {
  for (const char* url : {"https://zoo.test/token", "https://zoo.test/a?download=1&raw=true"}) {
    EXPECT_EQ(Secrets("key").conceal(url), url);
  }
}

TEST(Seal, OpensOnlyUnderItsOwnKey) {
  const std::string sealed = Secrets("key").seal("s3cr3t");

  EXPECT_EQ(Secrets("key").unseal(sealed), "s3cr3t");
  EXPECT_EQ(Secrets("another key").unseal(sealed), std::nullopt);
}

}  // namespace
}  // namespace mm
