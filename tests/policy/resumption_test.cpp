#include "server/policy/resumption.h"

#include <gtest/gtest.h>

namespace mm {
namespace {

constexpr std::uint64_t size = 100;
constexpr Time today{1000 * 24h};
const ContentId old_version = ContentId::of_file(Sha256::of("old"), "\"old\"");
const ContentId new_version = ContentId::of_file(Sha256::of("new"), "\"new\"");

Delivery by_ranges(const ContentId& content, std::initializer_list<ByteRange> ranges) {
  Delivery delivery{.content = content, .time = today};
  for (const ByteRange range : ranges) delivery.note_end(range, range, true, size);
  return delivery;
}

Delivery cut_at(const ContentId& content, std::uint64_t sent) {
  Delivery delivery{.content = content, .time = today};
  delivery.note_end({0, size}, {0, sent}, false, size);
  return delivery;
}

Delivery whole(const ContentId& content) { return cut_at(content, size); }

RangeRequest asking(ByteRange range, RangeForm form) {
  return {.content = new_version, .size = size, .range = range, .form = form, .time = today};
}

RangeRequest resuming(std::uint64_t offset, RangeForm form = RangeForm::open) {
  return asking({offset, size}, form);
}

// A client's own deliveries are among everybody's.
bool mixes(const RangeRequest& request, const std::vector<Delivery>& own,
           std::vector<Delivery> others = {}) {
  others.insert(others.end(), own.begin(), own.end());
  return mixes_versions(request, own, others);
}

TEST(Resumption, OfTheSameVersionIsLeftAlone) {
  EXPECT_FALSE(mixes(resuming(40), {}));
  EXPECT_FALSE(mixes(resuming(40), {cut_at(new_version, 50)}, {whole(new_version)}));
}

TEST(Resumption, OfAnotherVersionIsRefusedToWhoeverMayHoldIt) {
  EXPECT_TRUE(mixes(resuming(40), {cut_at(old_version, 50)}));
  EXPECT_TRUE(mixes(resuming(40), {}, {cut_at(old_version, 50)}));
  EXPECT_TRUE(mixes(resuming(40), {}, {whole(old_version)}));
  EXPECT_FALSE(mixes(resuming(60), {cut_at(old_version, 50)}));
}

TEST(Resumption, WithTheEtagNeedsNoOtherProofUnlessBothVersionsHadIt) {
  RangeRequest request = resuming(40);
  request.names_etag = true;
  const ContentId failed = ContentId::of_fetch("a", "\"new\"", HashTrust::announced_hash, {});

  EXPECT_FALSE(mixes(request, {cut_at(old_version, 50)}));
  EXPECT_TRUE(mixes(request, {cut_at(failed, 50)}));
}

TEST(Resumption, IsAllowedToAClientThatHasBegunTheNewVersion) {
  EXPECT_FALSE(mixes(resuming(40), {whole(old_version), cut_at(new_version, 50)}));
  EXPECT_FALSE(mixes(resuming(40), {cut_at(old_version, 50), by_ranges(new_version, {{0, 40}})}));
}

TEST(Resumption, NeverTakesBytesThatFailedTheirHashForAFinishedDownload) {
  const ContentId failed = ContentId::of_fetch("a", "\"new\"", HashTrust::announced_hash, {});

  EXPECT_TRUE(
      mixes(asking({49, 50}, RangeForm::bounded), {by_ranges(failed, {{0, 50}, {50, size}})}));
}

TEST(Resumption, CountsPartsFromBeforeAFileChangedAndChangedBack) {
  Delivery first_part = by_ranges(new_version, {{0, 30}});
  first_part.supersede();

  EXPECT_TRUE(mixes(asking({30, 60}, RangeForm::bounded),
                    {first_part, by_ranges(old_version, {{60, size}})}));
}

TEST(Resumption, IsNotAllowedForARequestThatOnlyAskedForTheSize) {
  EXPECT_TRUE(mixes(resuming(40), {cut_at(old_version, 50), cut_at(new_version, 60)}));
  EXPECT_TRUE(
      mixes(resuming(40, RangeForm::past_end), {cut_at(new_version, 60)}, {whole(old_version)}));
  EXPECT_TRUE(mixes(resuming(40), {whole(old_version), whole(new_version)}));
}

TEST(Resumption, AfterARefusalIsAllowedAtAnyOtherLength) {
  Delivery told = cut_at(old_version, 50);
  told.refused_at = 40;

  EXPECT_FALSE(mixes(resuming(30), {told, cut_at(new_version, 60)}));
  EXPECT_TRUE(mixes(resuming(40), {told, cut_at(new_version, 60)}));
  EXPECT_TRUE(mixes(resuming(30), {told}));
}

TEST(Resumption, IsNotProvedByWhatTheClientHadBeforeItsLastVersion) {
  Delivery long_ago = by_ranges(new_version, {{0, 50}});
  long_ago.supersede();

  EXPECT_TRUE(mixes(resuming(40), {long_ago, whole(old_version)}));
}

TEST(Resumption, AtTheEndIsCalledCompleteOnlyForAClientThatHasHadThisVersion) {
  EXPECT_TRUE(mixes(resuming(size), {whole(old_version)}));
  EXPECT_FALSE(mixes(resuming(size), {whole(old_version), whole(new_version)}));
}

TEST(Resumption, SuspicionEndsButKnowledgeDoesNot) {
  RangeRequest later = resuming(40);
  later.time += 8 * 24h;

  EXPECT_FALSE(mixes(later, {}, {whole(old_version)}));
  EXPECT_TRUE(mixes(later, {cut_at(old_version, 50)}));
}

TEST(Parts, OfTwoVersionsNeverAddUpInAnyOrder) {
  const Delivery ends = by_ranges(old_version, {{0, 25}, {75, 100}});

  EXPECT_FALSE(mixes(asking({25, 50}, RangeForm::bounded), {ends}));
  EXPECT_TRUE(
      mixes(asking({50, 75}, RangeForm::bounded), {ends, by_ranges(new_version, {{25, 50}})}));
  EXPECT_TRUE(mixes(asking({0, 25}, RangeForm::bounded), {by_ranges(old_version, {{25, 100}})}));
}

TEST(Parts, MayAllBeFetchedAgainAndAFooterMayBeRead) {
  const Delivery most = by_ranges(old_version, {{0, 75}});

  EXPECT_FALSE(mixes(asking({0, 75}, RangeForm::bounded), {most}));
  EXPECT_FALSE(
      mixes(asking({75, 100}, RangeForm::bounded), {most, by_ranges(new_version, {{0, 75}})}));
  EXPECT_FALSE(mixes(asking({90, 100}, RangeForm::suffix), {most}));
  EXPECT_FALSE(mixes(asking({90, 100}, RangeForm::bounded), {whole(old_version)}));
}

}  // namespace
}  // namespace mm
