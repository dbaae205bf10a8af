#include "server/policy/content_sniff.h"

#include <gtest/gtest.h>

namespace mm {
namespace {

// As the bytes would come over the slowest link.
BodyKind sniffed_bytewise(std::string_view body, std::string_view type = "") {
  for (std::size_t size = 0; size < body.size(); ++size) {
    const BodyKind content = sniff(body.substr(0, size), false, type);
    if (content != BodyKind::undecided) return content;
  }
  return sniff(body, true, type);
}

TEST(Sniff, KnowsAPageHoweverItStartsAndArrives) {
  for (const char* page : {"<!DOCTYPE html><p>", "\xEF\xBB\xBF\r\n <HTML lang=en>",
                           "<?xml version='1.0'?><!-- a --><html>"}) {
    EXPECT_EQ(sniffed_bytewise(page), BodyKind::page) << page;
  }
  EXPECT_EQ(sniffed_bytewise("<p>Quota exceeded", "text/html; charset=utf-8"), BodyKind::page);
}

TEST(Sniff, LeavesFilesThatOnlyLookLikeMarkup) {
  for (const char* file : {"", "<s>\n</s>\n", "<p> 1\n", "<?xml version='1.0'?><net name='a'>",
                           "<!DOCTYPE svg>", "version 2"}) {
    EXPECT_EQ(sniffed_bytewise(file), BodyKind::file) << file;
  }
}

TEST(Sniff, KnowsAnLfsPointer) {
  EXPECT_EQ(sniffed_bytewise("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"),
            BodyKind::lfs_pointer);
}

}  // namespace
}  // namespace mm
