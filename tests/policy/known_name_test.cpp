#include "server/policy/known_name.h"

#include <gtest/gtest.h>

#include <string>

namespace mm {
namespace {

const std::string name_digits = "0123456789ab" + std::string(52, 'c');
const std::string name_commit = name_digits.substr(0, 40);

TEST(KnownName, NamesImagesAsTheyArePulled) {
  const KnownName tag = known_name("https://ghcr.io/v2/acme/tiny/manifests/v1");
  EXPECT_EQ(tag.kind, KnownName::Kind::image);
  EXPECT_EQ(tag.str(), "ghcr.io/acme/tiny:v1");
  EXPECT_EQ(tag.model, "ghcr.io/acme/tiny");
  EXPECT_EQ(known_name("https://registry-1.docker.io/v2/library/debian/blobs/sha256:" + name_digits)
                .str(),
            "docker.io/library/debian (blob 0123456789ab)");
}

TEST(KnownName, PutsPacksRefsAndLfsObjectsUnderTheCloneUrl) {
  const std::string clone = "https://github.com/acme/zoo.git";
  EXPECT_EQ(known_name(clone + "/modelmirror-refs").str(), clone + " (refs)");
  EXPECT_EQ(known_name(clone + "/modelmirror-pack/depth=1/" + name_commit).str(),
            clone + " (pack 0123456789ab, depth 1)");
  EXPECT_EQ(known_name(clone + "/info/lfs/objects/sha256:" + name_digits + "?size=5").str(),
            clone + " (LFS object 0123456789ab)");
}

TEST(KnownName, GivesAnObjectOneNameInBothStyles) {
  for (const char* url : {"https://my.s3-zoo.s3.eu-west-1.amazonaws.com/a%20b/c",
                          "https://s3.amazonaws.com/my.s3-zoo/a%20b/c"})
    EXPECT_EQ(known_name(url).str(), "s3://my.s3-zoo/a b/c") << url;
  EXPECT_EQ(known_name("https://zoo.s3.amazonaws.com/?list-type=2&prefix=a/").str(),
            "s3://zoo/a/ (listing)");
}

TEST(KnownName, NamesAReplyByItsRequest) {
  const std::string key = "https://zoo.test/api/modelmirror-reply/aa-bb";
  EXPECT_EQ(known_name(key).str(), "https://zoo.test/api (reply)");
  EXPECT_EQ(known_name(key, "POST https://zoo.test/api?page=2 body=cc").str(),
            "https://zoo.test/api?page=2 (reply to POST)");
  EXPECT_EQ(known_name("https://github.com/a/b.git/modelmirror-refs/modelmirror-reply/aa-bb").str(),
            "https://github.com/a/b.git (refs)");
}

TEST(KnownName, GivesAllOfAHubRepositoryOneModel) {
  for (const char* key : {"hf://acme/tiny@refs/pr/1", "https://huggingface.co/api/models/acme/tiny",
                          "https://huggingface.co/acme/tiny/resolve/main/a.bin",
                          "https://huggingface.co/acme/tiny.git/modelmirror-refs"})
    EXPECT_EQ(known_name(key).model, "hf://acme/tiny") << key;
}

TEST(KnownName, LeavesOtherTextAsItIs) {
  for (const char* key : {"", "zoo.test:443", "hf://", "https://zoo.test/v2/a.bin"})
    EXPECT_EQ(known_name(key).str(), key);
}

}  // namespace
}  // namespace mm
