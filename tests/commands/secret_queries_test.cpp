#include <filesystem>

#include "tests/commands/commands.h"

namespace mm::test {
namespace {

class SecretQueries : public Commands {
 protected:
  [[nodiscard]] Words files_with(std::string_view text) const {
    Words names;
    for (const auto& entry :
         std::filesystem::recursive_directory_iterator(mirror.scratch().path())) {
      if (entry.is_regular_file() && contains(contents_of(entry.path()), text))
        names.push_back(entry.path().string());
    }
    return names;
  }
};

TEST_F(SecretQueries, UnderAnUnknownNameReachNoLockLogOrCatalog) {
  origin.on(path, file(model));
  const Outcome job = run_job({"--lock", "lock.json"},
                              "curl -fsS -o got " + url + "?voucher=s3cr3t -o v " + url + "?v=2");

  EXPECT_TRUE(read("got") == model);
  EXPECT_EQ(mappings_in("lock.json")[url + "?v=2"]["sha256"], hash);
  EXPECT_FALSE(contains(job.out + job.err, "s3cr3t"));
  EXPECT_EQ(files_with("s3cr3t"), Words());
}

TEST_F(SecretQueries, UnderAnUnknownNameAreNotPassedByALock) {
  origin.on(path, file(model));
  const std::string job = "curl -fsS -o got " + url + "?flavour=large";
  ASSERT_TRUE(exited(run_job({"--lock", "lock.json"}, job), 1, "may hold a secret"));

  origin.on(path, file(other_model));
  EXPECT_TRUE(exited(run_job({"--map", "lock.json", "--strict"}, job + " || true"), 1));
}

TEST_F(SecretQueries, UnderAnUnknownNameReachNoParent) {
  origin.on(path, file(model));
  Server parent(origin);
  parent.start();
  mirror.start_with(map_with_mapping(url + "?voucher=mapped-s3cr3t", {{"sha256", hash}}),
                    {"--parent", parent.url()});

  EXPECT_TRUE(delivered(mirror.get(url + "?voucher=s3cr3t"), model));
  EXPECT_TRUE(delivered(mirror.get(url + "?voucher=mapped-s3cr3t"), model));
  parent.stop();
  EXPECT_FALSE(contains(parent.access_log(), "voucher"));
}

TEST_F(SecretQueries, MakeAFilePrivateUnlessItIsMappedAndNothingLooksLikeACredential) {
  origin.on(path, file(model));
  Json map = map_with_mapping(url + "?flavour=large");
  map["mappings"][url + "?dl_pass=s3cr3t"] = Json::object();
  map["rules"].push_back(rule("http://zoo.test/**", "mirror"));
  mirror.start_with(map);

  for (const char* query : {"?flavour=small", "?dl_pass=s3cr3t"}) {
    EXPECT_TRUE(delivered(mirror.get(url + query), model));
    ASSERT_TRUE(mirror.stores(url + query));
    EXPECT_EQ(mirror.get("/sha256/" + hash).status, 404) << query;
  }
  EXPECT_TRUE(delivered(mirror.get(url + "?flavour=large"), model));
  ASSERT_TRUE(mirror.stores(url + "?flavour=large"));
  EXPECT_TRUE(delivered(mirror.get("/sha256/" + hash), model));
}

TEST_F(SecretQueries, UnderAnUnknownNameKeepAMapWorking) {
  origin.on(path, file(model));
  const std::string named = url + "?flavour=large";
  write("map.json", map_with_mapping(named).dump());
  write("job.py", "fetch('http://zoo.test/a.onnx?flavour=large')");

  EXPECT_TRUE(
      exited(cli({"map", "scan", "job.py", "--map", "map.json"}), 0, "a.onnx?flavour=large"));
  EXPECT_TRUE(exited(cli({"map", "pin", "map.json"}), 0));
  EXPECT_EQ(mappings_in("map.json")[named]["sha256"], hash);
  EXPECT_TRUE(exited(cli({"map", "check", "map.json", "--strict"}), 0));
}

}  // namespace
}  // namespace mm::test
