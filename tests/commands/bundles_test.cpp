#include "tests/commands/commands.h"

namespace mm::test {
namespace {

class Bundles : public Commands {
 protected:
  Outcome export_map(const Json& map) const {
    write("map.json", map.dump(2));
    return cli({"bundle", "export", "all.tar", "--map", "map.json"});
  }

  // Of files with a MiB each. The test goes on in another data folder.
  void export_files(int count) {
    Json map = empty_map();
    for (int number = 0; number < count; ++number) {
      origin.on(path_of(number), file(weights(mib, number)));
      map["mappings"]["http://zoo.test" + path_of(number)] = {{"path", std::to_string(number)}};
    }
    data_dir = "mainland";
    ASSERT_TRUE(exited(export_map(map), 0));
    data_dir = "data";
  }

  static std::string path_of(int number) { return "/" + std::to_string(number) + ".weights"; }
};

TEST_F(Bundles, AreRefusedIfTheirMapIsDamaged) {
  export_files(1);
  std::string tar = read("all.tar");
  tar.at(tar.find("/0.weights") + 1) = '1';
  write("all.tar", tar);

  EXPECT_TRUE(exited(cli({"bundle", "import", "all.tar"}), 1, "damaged"));
  EXPECT_TRUE(json({"ls"})["items"].empty());
}

TEST_F(Bundles, RecordNothingIfTheyDoNotFit) {
  export_files(3);
  mirror.start({"--offline", "--max-size", "2500K"});

  EXPECT_TRUE(exited(cli({"bundle", "import", "all.tar"}), 3, "--max-size"));
  EXPECT_TRUE(mirror.list("/mappings").empty());
}

TEST_F(Bundles, DoNotEvictTheirOwnFilesFromAFullCache) {
  export_files(2);
  const auto place_of = [&](int number) {
    return read("all.tar").find("sha256/" + sha256_hex(weights(mib, number)));
  };
  const int first = place_of(0) < place_of(1) ? 0 : 1;
  origin.on(path, file(model));
  mirror.start({"--max-size", "2500K"});
  for (const std::string& cached : {"http://zoo.test" + path_of(first), url}) {
    mirror.get(cached);
    ASSERT_TRUE(mirror.stores(cached));
  }
  mirror.restart({"--max-size", "2500K", "--offline"});

  EXPECT_TRUE(exited(cli({"bundle", "import", "all.tar"}), 0));
  EXPECT_EQ(mirror.list("/mappings").size(), 2U);
}

TEST_F(Bundles, RecordNothingIfTheMirrorRefusesOneMapping) {
  export_files(2);
  mirror.start_with(map_with_mapping(url, {{"path", "1"}}), {"--offline"});

  EXPECT_TRUE(exited(cli({"bundle", "import", "all.tar"}), 1, "path"));
  EXPECT_EQ(mirror.list("/mappings").size(), 1U);
}

TEST_F(Bundles, LeaveSecretsOut) {
  origin.on(path, file(model));
  Json map = map_with_mapping(url + "?flavour=large", {{"sources", {url + "?dl_pass=s3cr3t"}}});
  map["rules"].push_back(
      rule("http://cdn.test/**", "mirror", {{"sources", {"http://m.test/{1}?sig=s3cr3t"}}}));
  ASSERT_TRUE(exited(export_map(map), 0, "left out"));
  EXPECT_FALSE(contains(read("all.tar"), "s3cr3t"));

  origin.go_down();
  data_dir = "island";
  EXPECT_TRUE(exited(cli({"bundle", "import", "all.tar", "--map", "new.json"}), 0));
  EXPECT_TRUE(exited(
      run_job({"--map", "new.json", "--offline"}, "curl -fsS -o got " + url + "?flavour=large"),
      0));
  EXPECT_TRUE(read("got") == model);
}

TEST_F(Bundles, HoldNoPrivateFile) {
  origin.on(path, file(model));
  EXPECT_TRUE(exited(export_map(map_with_mapping(url + "?token=s3cr3t")), 1, "private"));
  EXPECT_FALSE(exists("all.tar"));
}

}  // namespace
}  // namespace mm::test
