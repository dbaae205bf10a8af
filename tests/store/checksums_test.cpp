#include "server/store/checksums.h"

#include <gtest/gtest.h>

#include "tests/support/content.h"
#include "tests/support/scratch.h"

namespace mm::test {
namespace {

TEST(WriteChecksums, AreThoseOfTheFileHoweverItWasWritten) {
  constexpr std::uint64_t block = checksum_block_size;
  const std::string bytes = weights(3 * block + 5);
  const Scratch folder;
  const File file = File::open(folder.write("file", bytes)).value();
  BlockChecksums expected;
  for (std::size_t at = 0; at < bytes.size(); at += block)
    expected.push_back(checksum_of(bytes.substr(at, block)));

  const std::vector<std::vector<ByteRange>> orders = {{},
                                                      {{0, 10}, {10, block}, {block, bytes.size()}},
                                                      {{block + 7, bytes.size()}, {0, block + 7}},
                                                      {{2 * block, 3 * block}, {0, 2 * block + 1}}};
  for (const std::vector<ByteRange>& writes : orders) {
    WriteChecksums written;
    for (const ByteRange range : writes)
      written.add(range.begin, bytes.substr(range.begin, range.size()));
    WriteChecksums resumed;

    EXPECT_EQ(written.finish(file, bytes.size()).value(), expected) << written.summary();
    EXPECT_TRUE(resumed.restore(file, written.summary()));
    EXPECT_EQ(resumed.finish(file, bytes.size()).value(), expected) << written.summary();
  }
}

TEST(StoredChecksums, AreRefusedIfAnyDigitOrTheSizeDiffers) {
  const BlockChecksums checksums = {1, 0xfedcba9876543210};
  const std::string text = encode_checksums(checksums);
  const std::uint64_t size = checksum_block_size + 1;

  EXPECT_EQ(decode_checksums(text, size), checksums);
  EXPECT_FALSE(decode_checksums(text, size - 1));
  for (std::size_t at = 0; at < text.size(); ++at) {
    std::string damaged = text;
    damaged[at] = text[at] == '7' ? '8' : '7';
    EXPECT_FALSE(decode_checksums(damaged, size)) << at;
  }
}

}  // namespace
}  // namespace mm::test
