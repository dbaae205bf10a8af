#include <gtest/gtest.h>

#include "server/protocols/adapters.h"

namespace mm {
namespace {

const std::string commit(40, 'a');

Resource on_hub(const std::string& path) {
  return resource_of(Url::parse("https://huggingface.co" + path).value()).value();
}

FileListing small_listing() {
  FileListing listing;
  const Result<void> added = on_hub("/api/models/o/r").protocol->add_page(listing, R"([
    {"type": "file", "path": "a", "size": 1, "xetHash": "x"},
    {"type": "directory", "path": "d"},
    {"type": "file", "path": "d/b", "size": 2}])");
  EXPECT_TRUE(added);
  return listing;
}

TEST(HubAdapter, GivesEverySpellingOfAFileOneUrl) {
  const Resource file = on_hub("/models/o/r/resolve/refs/pr/1/d/a%20b?download=true");

  EXPECT_EQ(file.kind, Resource::Kind::file);
  EXPECT_EQ(file.name(), "hf://o/r@refs/pr/1");
  EXPECT_EQ(file.path(), "d/a b");
  EXPECT_EQ(file.at(commit).url().str(),
            "https://huggingface.co/o/r/resolve/" + commit + "/d/a%20b");
}

TEST(HubAdapter, PointsTheNextPageAtTheMirrorAndDropsXetHashes) {
  const Resource page = on_hub("/api/datasets/o/r/tree/main");
  const Document stored{200,
                        {{"Link", R"(<https://elsewhere.test/x?cursor=2>; rel="next")"}},
                        R"([{"path": "a", "xetHash": "x"}])"};

  const Document reply = page.protocol->rewrite(page, stored, "http://mirror/hf").value();

  EXPECT_EQ(reply.body, R"([{"path":"a"}])");
  EXPECT_EQ(reply.fields.get("Link"),
            R"(<http://mirror/hf/api/datasets/o/r/tree/main?cursor=2>; rel="next")");
}

TEST(HubAdapter, AnswersFromAListingOnlyWhatItSettles) {
  const FileListing listing = small_listing();
  const auto reply = [&](const std::string& path) {
    const Resource resource = on_hub(path);
    return resource.protocol->reply_from(listing, resource, "");
  };

  EXPECT_TRUE(is_expected_absence(reply("/o/r/resolve/" + commit + "/c").error()));
  EXPECT_FALSE(reply("/o/r/resolve/" + commit + "/a").value());
  EXPECT_FALSE(reply("/api/models/o/r/revision/" + commit).value());
  EXPECT_EQ(reply("/api/models/o/r/tree/" + commit + "/d").value()->body,
            R"([{"path":"d/b","size":2,"type":"file"}])");
}

TEST(HubAdapter, RefusesAListingThatLeavesTheRepository) {
  FileListing listing;
  EXPECT_FALSE(on_hub("/api/models/o/r")
                   .protocol->add_page(listing, R"([{"type": "file", "path": "../a"}])"));
}

}  // namespace
}  // namespace mm
