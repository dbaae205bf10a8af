#include <gtest/gtest.h>

#include "server/policy/secret_scan.h"

namespace mm {
namespace {

TEST(SecretScan, FindsANamedSecretInAnyFormat) {
  for (const char* text :
       {R"({"access_token" : "s3cr3t-grant"})", R"({"jwt":"eyJhbGciOiJIUzI1NiJ9.e30"})",
        "a=1&auth_token=s3cr3t-grant", "<SecretAccessKey>wJalrXUtnFEMIbPxRfiCY</SecretAccessKey>",
        "password: s3cr3t-word", R"(me(token: \"s3cr3t-grant\"))",
        R"("/obj?a=1\u0026sig=0123456789")", "/obj?X-Amz-Signature=0123456789"}) {
    EXPECT_TRUE(has_named_secret(text)) << text;
  }
}

TEST(SecretScan, PassesWhatIndexesAndListingsHave) {
  for (const char* text :
       {R"({"jsonwebtoken": "9.0.0-beta.12"})", R"({"sig": "MEUCIQDx1c8Zk3Vb0aQ"})",
        R"({"nextPageToken": "CiAKGjBpNDd2Nmp2"})", R"({"bos_token": "<|endoftext|>"})",
        R"({"password": "required"})", "=:>", ""}) {
    EXPECT_FALSE(has_named_secret(text)) << text;
  }
}

}  // namespace
}  // namespace mm
