#include "server/protocols/s3/s3.h"

#include <gtest/gtest.h>

namespace mm::s3 {
namespace {

TEST(S3, ABucketsNameMayLookLikeTheServices) {
  for (const char* object : {"https://s3-models.s3.amazonaws.com/a.bin",
                             "https://s3.models.s3.eu-west-1.amazonaws.com/a.bin",
                             "https://my-s3-website.s3.amazonaws.com/a.bin",
                             "https://s3-eu-west-1.amazonaws.com/models/a.bin"}) {
    EXPECT_TRUE(adapter().serves(Url::parse(object).value())) << object;
    EXPECT_FALSE(adapter().is_call(Url::parse(object).value())) << object;
  }
  EXPECT_TRUE(adapter().is_call(Url::parse("https://s3.amazonaws.com/models").value()));
  EXPECT_FALSE(
      adapter().serves(Url::parse("https://a.s3-website.eu-west-1.amazonaws.com/a").value()));
}

}  // namespace
}  // namespace mm::s3
