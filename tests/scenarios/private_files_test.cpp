#include "tests/support/scenario.h"

namespace mm::test {
namespace {

class PrivateFiles : public Scenario {
 protected:
  // Stops the mirror, and searches all that it has written.
  bool was_written_down(std::string_view secret) {
    mirror.stop();
    std::string written = mirror.access_log() + mirror.messages();
    for (const auto& entry : std::filesystem::recursive_directory_iterator(mirror.data_dir())) {
      written += entry.path();
      if (entry.is_regular_file()) written += contents_of(entry.path());
    }
    return written.find(secret) != std::string::npos;
  }

  const std::string token = "Bearer owners-eyes-only";
  const Headers owner = {{"Authorization", token}};
  const Headers stranger = {{"Authorization", "Bearer someone-else"}};
};

TEST_F(PrivateFiles, GoOnlyToClientsThatUpstreamAccepts) {
  origin.on(path, guarded(token, file(model)));
  mirror.start();
  ASSERT_TRUE(delivered(mirror.get(url, owner), model));

  for (const char* when : {"at once", "after a restart"}) {
    SCOPED_TRACE(when);
    EXPECT_TRUE(has_status(mirror.get(url), 401));
    EXPECT_TRUE(has_status(mirror.get(url, stranger), 401));
    EXPECT_TRUE(has_status(mirror.head("/http/zoo.test" + path), 401));
    EXPECT_TRUE(failed_visibly(mirror.get("/sha256/" + sha256_hex(model))));
    EXPECT_TRUE(delivered(mirror.get(url, owner), model));
    mirror.restart();
  }
}

TEST_F(PrivateFiles, StayPrivateWhileUpstreamCannotBeAsked) {
  origin.on(path, guarded(token, file(model)));
  mirror.start();
  ASSERT_TRUE(delivered(mirror.get(url, owner), model));
  mirror.restart({"--offline"});

  EXPECT_TRUE(failed_visibly(mirror.get(url)));
  EXPECT_TRUE(failed_visibly(mirror.get(url, stranger)));
}

TEST_F(PrivateFiles, AStrangerCannotJoinTheirFill) {
  const Gate rest;
  origin.on(path, guarded(token, file(model, {.pause = {{512 * kib, rest}}})));
  mirror.start();
  Connection download = mirror.begin(url, owner);
  ASSERT_TRUE(rest.reached());

  EXPECT_EQ(mirror.begin(url).read_head().status, 401);
  EXPECT_EQ(mirror.begin(url, stranger).read_head().status, 401);
  rest.open();
  EXPECT_TRUE(delivered(download.finish(), model));
}

TEST_F(PrivateFiles, CannotBeDrawnOutByAnnouncingTheirHash) {
  origin.on(path, guarded(token, file(model)));
  origin.on("/bait.weights", file(other_model, {.headers = {{"Repr-Digest", repr_digest(model)}}}));
  mirror.start({"--retry-window", "1s"});
  ASSERT_TRUE(delivered(mirror.get(url, owner), model));

  EXPECT_TRUE(failed_visibly(mirror.get("/http/other.test/bait.weights")));
}

TEST_F(PrivateFiles, ANeedlessTokenDoesNotDefeatTheCache) {
  origin.on(path, file(model));
  mirror.start();
  ASSERT_TRUE(delivered(mirror.get(url), model));
  ASSERT_TRUE(mirror.stores(url));

  EXPECT_TRUE(delivered(mirror.get(url, stranger), model));
  EXPECT_EQ(origin.requests().size(), 1U);
}

TEST_F(PrivateFiles, CredentialsDoNotFollowARedirectElsewhere) {
  origin.on(path, guarded(token, redirect("http://cdn.test/blob")));
  origin.on("/blob", file(model));
  mirror.start();

  EXPECT_TRUE(delivered(mirror.get(url, {{"Authorization", token}, {"Cookie", "id=1"}}), model));
  for (const Request& request : origin.requests("/blob")) {
    EXPECT_FALSE(request.headers.has("Authorization"));
    EXPECT_FALSE(request.headers.has("Cookie"));
  }
}

TEST_F(PrivateFiles, CredentialsDoNotGoToASourceElsewhere) {
  origin.on("/copy", file(model));
  mirror.start_with(map_with_mapping(url, "http://bucket.test/copy"));

  EXPECT_TRUE(delivered(mirror.get(url, owner), model));
  for (const Request& request : origin.requests()) {
    EXPECT_FALSE(request.headers.has("Authorization"));
  }
}

TEST_F(PrivateFiles, ATokenIsWrittenNowhere) {
  origin.on(path, guarded(token, file(model)));
  mirror.start();

  EXPECT_TRUE(delivered(mirror.get(url, owner), model));
  EXPECT_TRUE(has_status(mirror.get("http://zoo.test/absent.weights", owner), 404));
  EXPECT_FALSE(was_written_down("owners-eyes-only"));
}

TEST_F(PrivateFiles, ASignatureIsWrittenNowhere) {
  const std::string signed_query = "?X-Amz-Signature=owners-eyes-only";
  origin.on(path, redirect("http://cdn.test/blob" + signed_query));
  origin.on("/blob", file(model));
  mirror.start();

  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_TRUE(delivered(mirror.get("http://zoo.test/blob" + signed_query), model));
  EXPECT_TRUE(delivered(mirror.get("http://other.test/blob" + signed_query), model));
  EXPECT_FALSE(was_written_down("owners-eyes-only"));
}

}  // namespace
}  // namespace mm::test
