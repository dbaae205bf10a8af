#include <iterator>
#include <list>
#include <set>
#include <sstream>

#include "tests/commands/commands.h"

namespace mm::test {
namespace {

class MapCommand : public Commands {
 protected:
  std::multiset<std::string> kinds(const Json& map, int exit_code, Words flags = {}) const {
    write("map.json", map.dump());
    flags.insert(flags.begin(), {"map", "check", "map.json"});
    const Json report = json(flags, exit_code);
    std::multiset<std::string> found;
    for (const Json& item : report.at("items")) found.insert(item["kind"].get<std::string>());
    return found;
  }
  using Kinds = std::multiset<std::string>;
};

TEST_F(MapCommand, CheckTellsErrorsFromWarnings) {
  EXPECT_EQ(kinds(map_with_mapping(url, {{"sha256", hash}}), 0), Kinds());
  EXPECT_EQ(kinds(map_with_mapping(url, {{"sha265", hash}}), 1), Kinds({"invalid"}));
  EXPECT_EQ(kinds(map_with_mapping(url), 1, {"--strict"}), Kinds({"unpinned"}));
  EXPECT_EQ(kinds(map_with_mapping("https://github.com/o/r/blob/main/a.onnx"), 1),
            Kinds({"unpinned", "branch_url", "page"}));
  EXPECT_TRUE(origin.requests().empty());
}

TEST_F(MapCommand, CheckFindsOnlyRulesThatCanNeverApply) {
  const auto count = [&](const std::string& first, const std::string& second) {
    return kinds(map_with_rules({rule(first, "pass"), rule(second, "deny")}), 0)
        .count("shadowed_rule");
  };
  EXPECT_EQ(count("https://h.test/**", "https://h.test/a/*.onnx"), 1);
  EXPECT_EQ(count("**", "*://*.h.test:*/**"), 1);
  EXPECT_EQ(count("https://h.test/a", "https://h.test/a?id=*"), 1);
  EXPECT_EQ(count("https://h.test/*", "https://h.test/**"), 0);
  EXPECT_EQ(count("https://h.test/**", "*://h.test/a"), 0);
  EXPECT_EQ(count("https://*.h.test/**", "https://**.h.test/**"), 0);
}

TEST_F(MapCommand, CheckAsksEverySourceEvenIfTheFileIsStored) {
  origin.on(path, file(model));
  origin.on("/wrong", file(other_model));
  ASSERT_TRUE(exited(cli({"add", url}), 0));
  const Json mapping = {{"sha256", hash},
                        {"sources", {url, "http://cdn.test/wrong", "http://cdn.test/dead"}}};
  EXPECT_EQ(kinds(map_with_mapping(url, mapping), 1, {"--fetch"}),
            Kinds({"bad_source", "bad_source"}));
}

TEST_F(MapCommand, WhatScanFindsCanBeImportedAndPinned) {
  origin.on(path, file(model));
  std::filesystem::create_directories(mirror.scratch().path() / "src" / ".git");
  write("src/test.py", "\nget('" + url + "')\nget('http://zoo.test/known.onnx')\n");
  write("src/.git/log", "http://zoo.test/old.onnx");
  write("map.json", map_with_mapping("http://zoo.test/known.onnx").dump());
  const Outcome scanned = cli({"map", "scan", "src", "--map", "map.json"});
  EXPECT_EQ(scanned.out, url + "  # src/test.py:2\n");
  write("list", scanned.out);
  EXPECT_TRUE(exited(cli({"map", "import", "list", "-o", "new.json"}), 0));
  EXPECT_TRUE(exited(cli({"map", "pin", "new.json"}), 0));
  EXPECT_EQ(mappings_in("new.json"), Json({{url, {{"sha256", hash}, {"size", model.size()}}}}));
  EXPECT_TRUE(exited(cli({"rm", url, "--map", "new.json"}), 0));
  EXPECT_TRUE(mappings_in("new.json").empty());
}

TEST_F(MapCommand, AddsThatRunAtOnceAllReachTheFile) {
  origin.on(path, file(model));
  mirror.start();
  std::list<Process> adds;
  for (int at = 0; at < 4; ++at)
    adds.emplace_back(command({"add", url + "?n=" + std::to_string(at), "--map", "map.json"}));
  for (Process& add : adds) EXPECT_TRUE(exited(add.wait(), 0));
  EXPECT_EQ(mappings_in("map.json").size(), 4);
}

using Manual = Commands;

TEST_F(Manual, EveryCommandHasAnExampleJsonAndExitCodes) {
  for (const char* name : {"serve",    "run",       "env",     "add",           "get",
                           "sync",     "lock",      "drift",   "accept",        "history",
                           "ls",       "rm",        "status",  "explain",       "map import",
                           "map scan", "map check", "map pin", "bundle export", "bundle import"}) {
    std::istringstream stream(std::string(name) + " --help");
    const Outcome help = cli(Words(std::istream_iterator<std::string>(stream), {}));
    for (const char* part : {"Example:", "--json", "Exit codes:"})
      EXPECT_TRUE(exited(help, 0, part)) << name;
  }
}

TEST_F(Manual, EveryDescribedRouteIsServedAndNeedsTheToken) {
  mirror.start();
  const Json description = mirror.admin("GET", "/openapi.json").json();
  ASSERT_FALSE(description.at("paths").empty());
  for (const auto& route : description["paths"].items()) {
    EXPECT_TRUE(has_status(mirror.admin("PATCH", route.key()), 405)) << route.key();
    EXPECT_TRUE(has_status(mirror.get("/api/v1" + route.key()), 401)) << route.key();
  }
}

}  // namespace
}  // namespace mm::test
