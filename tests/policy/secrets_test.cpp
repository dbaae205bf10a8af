#include "server/policy/secrets.h"

#include <gtest/gtest.h>

namespace mm {
namespace {

TEST(Redact, HidesTheValuesThatSignALinkAndKeepsThemApart) {
  const Secrets secrets("key");

  for (const std::string name : {"token", "X-Amz-Signature", "X-Amz-Credential", "sig", "%74oken",
                                 "X-Goog-Signature", "Key-Pair-Id", "access_token", "jwt"}) {
    const std::string before_value = "https://zoo.test/a?v=1&" + name + "=";
    const std::string shown = secrets.redact(before_value + "s3cr3t");
    EXPECT_TRUE(shown.starts_with(before_value)) << shown;
    EXPECT_EQ(shown.find("s3cr3t"), std::string::npos) << shown;
    EXPECT_NE(shown, secrets.redact(before_value + "other"));
    EXPECT_NE(shown, Secrets("another key").redact(before_value + "s3cr3t"));
  }
}

TEST(Redact, LeavesOtherUrlsAlone) {
  for (const char* url : {"https://zoo.test/token", "https://zoo.test/a?download=1&raw=true"}) {
    EXPECT_EQ(Secrets("key").redact(url), url);
  }
}

TEST(Redact, HidesWhatIsNotKnownToBeHarmless) {
  for (const std::string query :
       {"dl_pass=s3cr3t", "x=s3cr3t", "s3cr3t", "private_link=s3cr3t", "v=1;ticket=s3cr3t",
        "path=%2Fa%3Fz%3Ds3cr3t", "s3cr3tAAAAAAAAAAAAAAAA==", "=s3cr3t", "a[]=s3cr3t"}) {
    const std::string url = "https://zoo.test/a?" + query;
    const std::string shown = Secrets("key").redact(url);
    EXPECT_TRUE(has_secret_query(url)) << query;
    EXPECT_EQ(shown.find("s3cr3t"), std::string::npos) << shown;
    EXPECT_NE(Secrets("key").redact(shown), shown) << "a logged key would open the file";
  }
}

TEST(Redact, LeavesTheQueriesOfModelHostsAlone) {
  for (const std::string query :
       {"v=2", "raw=True", "download",
        "recursive=true&expand=false&cursor=ZXlKbWFXeGxYMjVoYldV%3D%3D", "expand%5B%5D=siblings",
        "export=download&id=1A2b3C4d5E6f7G8h9I0jKlMnOpQr&confirm=t",
        "alt=media&generation=1700000000000000", "versionId=3HL4kqtJlcpXroDTDmJ.rmSpXd3dIbrHY",
        "ref_type=heads&inline=false", "tf-hub-format=compressed", "service=git-upload-pack",
        "response-content-disposition=attachment%3B%20filename%3Da.onnx", "anything=1"}) {
    EXPECT_FALSE(has_secret_query("https://zoo.test/a?" + query)) << query;
  }
}

TEST(Redact, TellsALikelyCredentialFromAnUnknownName) {
  EXPECT_FALSE(has_credential_query("https://zoo.test/a?flavour=large"));
  EXPECT_TRUE(has_credential_query("https://zoo.test/a?dl_pass=large"));
  EXPECT_TRUE(has_credential_query("https://zoo.test/a?k=0f8fad5b-d9cb-469f-a165-70867728950e"));
}

TEST(Redact, TurnsAFormerKeyIntoThePresentOne) {
  const Secrets secrets("key");
  for (const std::string query : {"flavour=large", "flavour=large&token=s3cr3t&v=1", "bare-word"}) {
    const std::string url = "https://zoo.test/a?" + query;
    EXPECT_EQ(secrets.current_key(secrets.former_key(url).value_or("")), secrets.redact(url));
    EXPECT_EQ(secrets.current_key(secrets.redact(url)), secrets.redact(url));
  }
  EXPECT_EQ(secrets.former_key("https://zoo.test/a?token=s3cr3t"), std::nullopt);
}

TEST(Seal, OpensOnlyUnderItsOwnKey) {
  const std::string sealed = Secrets("key").seal("s3cr3t");

  EXPECT_EQ(Secrets("key").unseal(sealed), "s3cr3t");
  EXPECT_EQ(Secrets("another key").unseal(sealed), std::nullopt);
}

}  // namespace
}  // namespace mm
