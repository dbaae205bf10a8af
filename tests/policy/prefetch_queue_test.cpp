#include "server/policy/prefetch_queue.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

namespace mm {
namespace {

using Unsized = PrefetchQueue::Unsized;
using Names = std::vector<std::string>;

// Pins /a, /b and so on, with these sizes. A size of 0 is left out.
UrlMap pins_of_size(const std::vector<std::uint64_t>& sizes) {
  nlohmann::json map = {{"version", 1}};
  char name = 'a';
  for (const std::uint64_t size : sizes) {
    const std::string url = fmt::format("https://zoo.test/{}", name++);
    map["mappings"][url]["sha256"] = Sha256::of(url).hex();
    if (size != 0) map["mappings"][url]["size"] = size;
  }
  return parse_url_map(map.dump()).value();
}

Names take_all(PrefetchQueue& queue) {
  Names names;
  while (const auto item = queue.take()) names.emplace_back(item->url.path());
  return names;
}

TEST(PrefetchQueue, TakesOnlySmallFiles) {
  const UrlMap map = pins_of_size({kib, 5 * mib, 0, 4 * mib});
  PrefetchQueue direct(map, {.bytes = gib}, Unsized::tried);
  PrefetchQueue by_parent(map, {.bytes = gib}, Unsized::skipped);

  EXPECT_EQ(take_all(direct), (Names{"/a", "/c", "/d"}));
  EXPECT_EQ(take_all(by_parent), (Names{"/a", "/d"}));
}

TEST(PrefetchQueue, StopsAtItsAllowanceUntilTheJobUsesAFile) {
  PrefetchQueue queue(pins_of_size({100, 100, 100, 100}), {.bytes = 250}, Unsized::tried);
  ASSERT_EQ(take_all(queue), (Names{"/a", "/b"}));

  for (int count = 0; count < 3; ++count) queue.note_request("https://zoo.test/a");
  queue.note_request("https://zoo.test/unmapped");
  EXPECT_EQ(take_all(queue), Names{"/c"});
}

TEST(PrefetchQueue, FollowsTheJobThroughALargeMap) {
  PrefetchQueue queue(pins_of_size(std::vector<std::uint64_t>(20, 100)), {.files = 1, .bytes = gib},
                      Unsized::tried);
  ASSERT_EQ(take_all(queue), Names{"/a"});

  queue.note_request("https://zoo.test/m");
  EXPECT_EQ(take_all(queue), (Names{"/n", "/o"}));
}

TEST(PrefetchQueue, TakesTheFilesThatASnapshotNames) {
  const std::string commit(40, 'c');
  const nlohmann::json snapshot = {{"commit", commit}, {"include", {"config.json", "*.bin"}}};
  const nlohmann::json map = {{"version", 1}, {"mappings", {{"hf://acme/tiny@main", snapshot}}}};
  PrefetchQueue queue(parse_url_map(map.dump()).value(), {.bytes = gib}, Unsized::tried);

  EXPECT_EQ(take_all(queue), Names{"/acme/tiny/resolve/" + commit + "/config.json"});
}

}  // namespace
}  // namespace mm
