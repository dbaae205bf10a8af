#include "server/bucket/aws_config.h"

#include <gmock/gmock.h>

#include "config/option_values.h"

namespace mm::aws {
namespace {

using Texts = std::map<std::string, std::string>;
using testing::HasSubstr;

Result<Config> configured(Texts variables, Texts files = {}, BucketSettings settings = {}) {
  variables["HOME"] = "/home";
  if (!settings.path) settings.path = BucketPath{"models"};
  return configure(settings, {[&](const std::string& name) { return variables[name]; },
                              [&](const std::string& path) { return files[path]; }});
}

TEST(AwsConfig, NamesTheBucketByHostOnlyWhereAwsHasACertificateForIt) {
  const Texts region = {{"AWS_REGION", "eu-west-1"}};
  EXPECT_EQ(configured(region)->bucket_url, "https://models.s3.eu-west-1.amazonaws.com/");
  EXPECT_EQ(configured(region, {}, {.path = BucketPath{"a.b"}})->bucket_url,
            "https://s3.eu-west-1.amazonaws.com/a.b/");
  EXPECT_EQ(configured({{"AWS_ENDPOINT_URL_S3", "http://s3:9000/"}})->bucket_url,
            "http://s3:9000/models/");
  EXPECT_FALSE(configured({{"AWS_REGION", "evil.example/"}}));
}

TEST(AwsConfig, VariablesComeBeforeWebIdentityAndThatBeforeTheProfile) {
  const Texts files = {
      {"/home/.aws/config", "[default]\nregion = ap-south-1\ncredential_process = get --json"}};
  Texts variables;
  EXPECT_EQ(std::get<Process>(configured(variables, files)->credentials).command, "get --json");
  variables = {{"AWS_WEB_IDENTITY_TOKEN_FILE", "/token"}, {"AWS_ROLE_ARN", "role"}};
  EXPECT_EQ(std::get<WebIdentity>(configured(variables, files)->credentials).sts_url,
            "https://sts.ap-south-1.amazonaws.com/");
  variables["AWS_ACCESS_KEY_ID"] = "id";
  EXPECT_FALSE(configured(variables, files));
  variables["AWS_SECRET_ACCESS_KEY"] = "secret";
  EXPECT_EQ(std::get<Keys>(configured(variables, files)->credentials).id, "id");
}

TEST(AwsConfig, NeverFallsBackToAnotherIdentity) {
  const Texts files = {
      {"/home/.aws/credentials", "[default]\naws_access_key_id=a\naws_secret_access_key=b"},
      {"/home/.aws/config", "[default]\nrole_arn = other\nsource_profile = default"}};
  EXPECT_THAT(configured({{"AWS_PROFILE", "absent"}}, files).error().cause, HasSubstr("absent"));
  EXPECT_THAT(configured({}, files).error().remedy, HasSubstr("credential_process"));
}

TEST(AwsConfig, ReadsAProfileAsPeopleWriteIt) {
  const std::string text =
      "\xEF\xBB\xBF# notes\r\n[ profile  \"ci\" ] ; ours\r\nRegion=eu-west-1 # near\r\n"
      "s3 =\r\n  region = nested\r\n\r\nkey = a=b#c\r\n[profile other]\r\nregion = far";
  EXPECT_EQ(read_profile(text, {"profile ci"}),
            (Profile{{"region", "eu-west-1"}, {"key", "a=b#c"}}));
  EXPECT_EQ(read_profile(text, {"ci"}), std::nullopt);
}

TEST(AwsConfig, ReadsTimestampsWithAnyZone) {
  const Time noon(1714564800s);
  for (const char* text :
       {"2024-05-01T12:00:00Z", "2024-05-01T12:00:00.123Z", "2024-05-01T14:00:00+02:00"}) {
    EXPECT_EQ(parse_timestamp(text), noon) << text;
  }
  EXPECT_EQ(parse_timestamp("2024-05-01T12:00:00 tomorrow"), std::nullopt);
}

TEST(BucketPaths, HaveOneSpelling) {
  EXPECT_EQ(name_of(*parse_bucket_path("s3://models/")), "s3://models");
  EXPECT_EQ(parse_bucket_path("s3://models//ci/mirror")->prefix, "ci/mirror/");
  for (const char* text :
       {"models", "s3://", "https://models", "s3://models/../x", "s3://models/a b"}) {
    EXPECT_FALSE(parse_bucket_path(text)) << text;
  }
}

}  // namespace
}  // namespace mm::aws
