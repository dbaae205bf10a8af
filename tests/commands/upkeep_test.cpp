#include "tests/commands/commands.h"

namespace mm::test {
namespace {

using Upkeep = Commands;

TEST_F(Upkeep, UploadsTheFileOfADeadLink) {
  write("saved", model);
  write("pointer", "version https://git-lfs.github.com/spec/v1\noid sha256:" + hash + "\nsize 5\n");
  mirror.start_with(empty_map(), {"--strict"});
  EXPECT_TRUE(exited(cli({"add", url, "--file", "saved", "--sha256", other_hash}), 1, hash));
  EXPECT_TRUE(exited(cli({"add", url, "--file", "pointer"}), 1, "LFS"));
  EXPECT_TRUE(mirror.list("/mappings").empty());
  EXPECT_TRUE(exited(cli({"add", url, "--file", "saved", "--path", "m/a"}), 0, hash));
  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_TRUE(delivered(mirror.get("/files/m/a"), model));
  EXPECT_TRUE(origin.requests().empty());
  EXPECT_TRUE(exited(cli({"add", url, "--sha256", other_hash}), 1, "accept"));
}

TEST_F(Upkeep, RefusesAnUploadThatDoesNotFitOrIsNotWhatItClaims) {
  mirror.start_with(empty_map(), {"--max-size", "512K"});
  write("saved", weights(20 * mib));
  EXPECT_TRUE(exited(cli({"add", url, "--file", "saved"}), 3, "no room"));
  EXPECT_TRUE(has_status(mirror.admin("PUT", "/blobs/" + hash, std::string(600 * kib, 'x')), 507));
  EXPECT_TRUE(has_status(mirror.admin("PUT", "/blobs/" + hash, "other bytes"), 422));
  EXPECT_EQ(json({"status"})["store"]["unfinished_bytes"], 0);
  EXPECT_TRUE(has_status(mirror.get("/sha256/" + hash), 404));
}

TEST_F(Upkeep, SyncsInParallelShowsProgressAndReportsWhatFailed) {
  const Gate first;
  const Gate second;
  origin.on("/a", file(model, {.pause = FileOptions::Pause{512 * kib, first}}));
  origin.on("/b", file(other_model, {.pause = FileOptions::Pause{512 * kib, second}}));
  write("map.json",
        R"({"http://zoo.test/a": {}, "http://zoo.test/b": {}, "http://zoo.test/dead": {}})");
  Process sync(command({"sync", "--map", "map.json"}));
  ASSERT_TRUE(first.reached() && second.reached());
  EXPECT_TRUE(eventually([&] { return contains(sync.err(), "% "); }));
  first.open();
  second.open();
  const Outcome outcome = sync.wait();
  EXPECT_TRUE(exited(outcome, 1, "2 fetched, 0 stored already, 1 failed"));
  EXPECT_FALSE(contains(outcome.err, "\r"));
  EXPECT_EQ(json({"sync", "--map", "map.json"}, 1)["stored"], 2);
}

TEST_F(Upkeep, DriftIsCheapAndChangesNothingUntilItIsAccepted) {
  origin.on(path, file(model));
  mirror.start_with(empty_map());
  ASSERT_TRUE(exited(cli({"add", url}), 0));
  const std::size_t sent = origin.body_bytes_sent();
  EXPECT_TRUE(exited(cli({"drift"}), 0, "unchanged"));
  EXPECT_EQ(origin.body_bytes_sent(), sent);

  origin.on(path, file(other_model));
  EXPECT_EQ(json({"drift"}, 1)["items"][0]["upstream_sha256"], other_hash);
  EXPECT_EQ(mirror.list("/drift")[0]["state"], "changed");
  EXPECT_TRUE(delivered(mirror.get(url), model));

  EXPECT_EQ(json({"accept", url})["previous_sha256"], hash);
  EXPECT_TRUE(delivered(mirror.get(url), other_model));
  EXPECT_TRUE(delivered(mirror.get("/sha256/" + hash), model));
  EXPECT_TRUE(exited(cli({"drift"}), 0));
  EXPECT_EQ(json({"history", url})["items"].size(), 2);

  origin.go_down();
  EXPECT_TRUE(exited(cli({"accept", url, "--undo"}), 0, hash));
  mirror.restart();
  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_TRUE(delivered(mirror.get("/sha256/" + other_hash), other_model));
  EXPECT_TRUE(exited(cli({"drift"}), 3, "unreachable"));
}

TEST_F(Upkeep, AnAcceptedVersionKeepsItsSource) {
  origin.on(path, file(model));
  mirror.start_with(empty_map());
  ASSERT_TRUE(exited(cli({"add", url}), 0));
  origin.on(path, file(other_model));
  ASSERT_TRUE(exited(cli({"accept", url}), 0));

  const Json versions = json({"history", url})["items"];
  ASSERT_EQ(versions.size(), 2);
  for (const Json& version : versions) EXPECT_EQ(version.at("source"), url) << version;
}

TEST_F(Upkeep, AcceptsIntoTheMapFileThatTheMirrorRunsWith) {
  origin.on(path, file(other_model));
  origin.on("/copy", file(model));
  mirror.start_with(
      map_with_mapping(url, {{"sha256", hash}, {"sources", {"http://bucket.test/copy"}}}));
  ASSERT_TRUE(delivered(mirror.get(url), model));
  EXPECT_TRUE(exited(cli({"accept", url}), 1, "--map"));
  EXPECT_TRUE(exited(cli({"accept", url, "--map", "url_map.json"}), 0));
  EXPECT_EQ(mappings_in("url_map.json")[url]["sources"][0], url);
  EXPECT_TRUE(eventually([&] { return mirror.get(url).body == other_model; }));
  EXPECT_TRUE(exited(cli({"accept", url, "--undo", "--map", "url_map.json"}), 0));
  EXPECT_EQ(mappings_in("url_map.json")[url]["sources"][0], "http://bucket.test/copy");
  EXPECT_TRUE(eventually([&] { return mirror.get(url).body == model; }));
}

TEST_F(Upkeep, OnlyAcceptReplacesALearnedHash) {
  origin.on(path, file(model));
  mirror.start_with(map_with_mapping(url));
  ASSERT_TRUE(delivered(mirror.get(url), model));
  origin.on(path, file(other_model));
  write("branch.json", map_with_mapping(url, {{"sha256", other_hash}}).dump());
  EXPECT_TRUE(exited(cli({"sync", "--map", "branch.json"}), 0));
  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_TRUE(exited(cli({"accept", url}), 0));
  EXPECT_TRUE(delivered(mirror.get(url), other_model));
}

TEST_F(Upkeep, AnAcknowledgementEndsWhenTheLinkComesBack) {
  write("saved", model);
  ASSERT_TRUE(exited(cli({"add", url, "--file", "saved"}), 0));
  EXPECT_TRUE(exited(cli({"drift", "--acknowledge"}), 0));
  EXPECT_TRUE(exited(cli({"drift"}), 0, "gone"));
  origin.on(path, file(model));
  EXPECT_TRUE(exited(cli({"drift"}), 0, "unchanged"));
  origin.on(path, reply(404));
  EXPECT_TRUE(exited(cli({"drift"}), 1, "gone"));
}

TEST_F(Upkeep, LocksOneJobAndTellsWhatNobodyUsed) {
  origin.on(path, file(model));
  origin.on("/b.weights", file(other_model));
  Json map = map_with_mapping("http://zoo.test/idle");
  map["mappings"][url] = {{"path", "m"}};
  mirror.start_with(map);
  ASSERT_TRUE(
      delivered(mirror.get(url, {{"Proxy-Authorization", "Basic b25lOng="}}), model));  // one:x
  ASSERT_TRUE(delivered(mirror.get("http://zoo.test/b.weights", {{"X-Modelmirror-Job", "two"}}),
                        other_model));
  ASSERT_TRUE(eventually([&] { return mirror.list("/jobs").size() == 2 && mirror.stores(url); }));
  EXPECT_EQ(json({"ls", "--job", "one"})["items"][0]["sha256"], hash);
  EXPECT_EQ(mirror.list("/traffic?sha256=" + hash)[0]["job"], "one");
  EXPECT_EQ(mirror.list("/mappings?unused=true").size(), 1);
  EXPECT_TRUE(exited(cli({"ls", "--unused"}), 0, "/idle"));

  mirror.stop();
  EXPECT_EQ(json({"lock", "--job", "one", "--map", "url_map.json"})["mappings"],
            Json({{url, {{"sha256", hash}, {"size", model.size()}, {"path", "m"}}}}));
  EXPECT_EQ(json({"lock", "--job", "two"})["mappings"]["http://zoo.test/b.weights"]["sha256"],
            other_hash);
  EXPECT_EQ(json({"lock"})["mappings"].size(), 2);
  EXPECT_TRUE(exited(cli({"lock", "--job", "three"}), 1));
}

TEST_F(Upkeep, ListsExplainsAndRemoves) {
  origin.on(path, file(model));
  mirror.start();
  EXPECT_EQ(json({"explain", url})["by_proxy"]["action"], "fetch");
  ASSERT_TRUE(delivered(mirror.get(url), model));
  ASSERT_TRUE(mirror.stores(url));
  EXPECT_TRUE(exited(cli({"explain", url}), 0, "mirror http://zoo.test/**"));
  EXPECT_EQ(json({"explain", url})["by_proxy"]["action"], "serve");
  EXPECT_EQ(json({"explain", "https://cdn.test/x"})["by_proxy"]["action"], "tunnel");
  write("deny.json", map_with_rules({rule("**", "deny", {{"note", "ask first"}})}).dump());
  EXPECT_TRUE(exited(cli({"explain", url, "--map", "deny.json"}), 0, "ask first"));
  EXPECT_EQ(json({"status"})["outcomes"]["miss"]["bytes"], model.size());
  EXPECT_TRUE(exited(cli({"ls"}), 0, "cached"));

  ASSERT_TRUE(exited(cli({"add", secure_url}), 0));
  EXPECT_EQ(json({"rm", url})["freed"], 0);
  EXPECT_TRUE(delivered(mirror.get("/sha256/" + hash), model));
  EXPECT_EQ(json({"rm", secure_url, "--purge"})["freed"], model.size());
  EXPECT_TRUE(has_status(mirror.get("/sha256/" + hash), 404));
  EXPECT_TRUE(json({"ls"})["items"].empty());
  EXPECT_TRUE(exited(cli({"rm", url}), 1));
}

TEST_F(Upkeep, ABundleCarriesAMapAcrossAnAirGap) {
  origin.on(path, file(model));
  Json map = map_with_mapping(url);
  map["rules"] = Json::array({rule("http://cdn.test/**", "pass")});
  write("map.json", map.dump(2));
  ASSERT_TRUE(exited(cli({"bundle", "export", "all.tar", "--map", "map.json"}), 0));
  origin.go_down();

  data_dir = "island";
  std::string damaged = read("all.tar");
  write("cut.tar", damaged.substr(0, damaged.size() / 2));
  damaged[damaged.size() / 2] ^= 1;
  write("damaged.tar", damaged);
  for (const char* name : {"cut.tar", "damaged.tar", "map.json"}) {
    EXPECT_TRUE(exited(cli({"bundle", "import", name}), 1)) << name;
  }
  EXPECT_TRUE(json({"ls"})["items"].empty());

  EXPECT_TRUE(exited(cli({"bundle", "import", "all.tar"}), 0));
  EXPECT_TRUE(exited(run_job({"--strict", "--offline"}, "curl -fsS -o got " + url), 0));
  EXPECT_TRUE(read("got") == model);
  EXPECT_TRUE(exited(cli({"bundle", "export", "-o", "again.tar"}), 0));
  EXPECT_TRUE(exited(cli({"bundle", "import", "all.tar", "--map", "new.json"}), 0));
  EXPECT_EQ(mappings_in("new.json")[url]["sha256"], hash);
  EXPECT_EQ(Json::parse(read("new.json"))["rules"], map["rules"]);
}

}  // namespace
}  // namespace mm::test
