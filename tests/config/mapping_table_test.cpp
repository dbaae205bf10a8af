#include "config/mapping_table.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace mm {
namespace {

Mapping file(const std::string& name, const std::string& path, const std::string& content = "") {
  Mapping mapping{.url = Url::parse("https://" + name).value(), .path = path};
  if (!content.empty()) mapping.sha256 = Sha256::of(content);
  return mapping;
}

TEST(MappingTable, FindsByUrlPathPinAndHost) {
  MappingTable table;
  ASSERT_TRUE(table.put(file("h.test/a", "zoo/a", "A")));
  const Mapping* mapping = table.find("https://h.test/a");
  ASSERT_NE(mapping, nullptr);
  EXPECT_EQ(table.find_by_path("zoo/a"), mapping);
  EXPECT_EQ(table.find_by_pin(Sha256::of("A")), mapping);
  EXPECT_TRUE(table.has_host("h.test", 443));
  EXPECT_FALSE(table.has_host("h.test", 80));
}

TEST(MappingTable, SharesAPathOnlyBetweenNamesOfOneFile) {
  MappingTable table;
  ASSERT_TRUE(table.put(file("h.test/a", "p", "A")));
  EXPECT_TRUE(table.put(file("h.test/b", "p", "A")));
  EXPECT_EQ(table.put(file("h.test/c", "p", "C")).error().code, Errc::conflict);
  EXPECT_EQ(table.put(file("h.test/c", "p")).error().code, Errc::conflict);
  EXPECT_EQ(table.put(file("h.test/b", "p", "B")).error().code, Errc::conflict);
  EXPECT_EQ(table.find("https://h.test/b")->sha256, Sha256::of("A"));
}

TEST(MappingTable, AnswersForAPathWithItsPinnedMapping) {
  MappingTable table;
  Mapping unpinned = file("h.test/b", "p");
  unpinned.sources = {Url::parse("https://h.test/a").value()};
  ASSERT_TRUE(table.put(unpinned));
  ASSERT_TRUE(table.put(file("h.test/a", "p", "A")));
  EXPECT_EQ(table.find_by_path("p")->sha256, Sha256::of("A"));

  Mapping other = file("h.test/c", "p", "C");
  other.sources = unpinned.sources;
  EXPECT_FALSE(table.put(other));
}

TEST(MappingTable, ACopyOutlivesChangesToTheOriginal) {
  MappingTable table;
  ASSERT_TRUE(table.put(file("h.test/a", "p", "A")));
  const MappingTable copy = table;
  table.erase(table.find_by_path("p")->url.str());
  EXPECT_TRUE(table.items().empty());
  EXPECT_EQ(copy.find("https://h.test/a")->path, "p");
}

TEST(MappingTableProperty, IndexesAgreeWithTheItemsAfterAnyChanges) {
  std::mt19937 random(1);
  const auto pick = [&] { return std::string(random() % 4, 'a'); };
  MappingTable table;
  const auto holds = [&](const auto& test) {
    return std::ranges::any_of(table.items(), [&](const auto& item) { return test(*item.second); });
  };
  for (int round = 0; round < 5000; ++round) {
    const std::string host = "h" + pick();
    const Mapping next = file(host + "/" + pick(), pick(), pick());
    if (random() % 3 != 0) {
      table.erase(next.url.str());
      ASSERT_EQ(table.find(next.url.str()), nullptr);
    } else if (table.put(next)) {
      ASSERT_EQ(*table.find(next.url.str()), next);
    }
    ASSERT_EQ(table.has_host(host, 443),
              holds([&](const Mapping& mapping) { return mapping.url.host() == host; }));
    ASSERT_EQ(table.find_by_path("a") != nullptr,
              holds([](const Mapping& mapping) { return mapping.path == "a"; }));
    ASSERT_EQ(table.find_by_pin(Sha256::of("a")) != nullptr,
              holds([](const Mapping& mapping) { return mapping.sha256 == Sha256::of("a"); }));
  }
}

}  // namespace
}  // namespace mm
