#include <fmt/core.h>
#include <csignal>
#include <fstream>

#include "tests/support/scenario.h"

namespace mm::test {
namespace {

using MapFile = Scenario;

constexpr const char* misspelt_map =
    R"({"version": 1, "mappings": {"http://zoo.test/a": {"sha265": "00"}}})";

TEST_F(MapFile, TheFlatFormRedirectsEveryUrlOfALargeMap) {
  constexpr unsigned size = 160;
  const auto name = [](unsigned i) {
    return fmt::format("https://zoo{}.test/raw/main/net%20{}.weights?raw=true", i % 7, i);
  };
  Json map;
  for (unsigned i = 0; i < size; ++i) {
    map[name(i)] = fmt::format("http://bucket.test/{}", i);
    origin.on(fmt::format("/{}", i), file(weights(500, i)));
  }
  mirror.start_with(map, {"--strict"});

  for (unsigned i = 0; i < size; ++i) ASSERT_TRUE(delivered(mirror.get(name(i)), weights(500, i)));
  origin.go_down();
  mirror.restart({"--strict"});
  for (unsigned i = 0; i < size; ++i) {
    ASSERT_TRUE(delivered(mirror.get("/" + name(i)), weights(500, i)));
  }
}

TEST_F(MapFile, AnEditTakesEffectByItself) {
  origin.on(path, file(model));
  mirror.start_with(empty_map(), {"--strict"});
  ASSERT_TRUE(has_status(mirror.get(url), 403));

  mirror.write_map(map_with_mapping(url).dump());
  EXPECT_TRUE(eventually([&] { return delivered(mirror.get(url), model); }));

  mirror.write_map(empty_map().dump());
  EXPECT_TRUE(eventually([&] { return has_status(mirror.get(url), 403); }));
}

TEST_F(MapFile, SighupReloadsAnEditThatLeftNoTrace) {
  const auto text = [](const char* action) {
    return map_with_rules({rule("http://zoo.test/**", action)}).dump();
  };
  origin.on(path, file(model));
  mirror.write_map(text("deny"));
  mirror.start();
  ASSERT_TRUE(has_status(mirror.get(url), 403));

  const std::filesystem::path map = mirror.map_flags.back();
  const auto written = std::filesystem::last_write_time(map);
  std::fstream(map) << text("pass");
  std::filesystem::last_write_time(map, written);
  mirror.signal(SIGHUP);

  EXPECT_TRUE(eventually([&] { return delivered(mirror.get(url), model); }));
}

TEST_F(MapFile, ANewPinAppliesToAFileThatIsBeingServed) {
  origin.on(path, file(model));
  mirror.start_with(map_with_mapping(url));
  ASSERT_TRUE(delivered(mirror.get(url), model));
  ASSERT_TRUE(mirror.stores(url));
  ASSERT_TRUE(delivered(mirror.get(url), model));

  origin.on(path, file(other_model));
  mirror.write_map(map_with_mapping(url, {{"sha256", sha256_hex(other_model)}}).dump());

  EXPECT_TRUE(eventually([&] { return delivered(mirror.get(url), other_model); }));
}

TEST_F(MapFile, ABrokenEditIsReportedAndTheLastGoodMapStays) {
  origin.on(path, file(model));
  mirror.start_with(map_with_mapping(url), {"--strict"});

  mirror.write_map(misspelt_map);
  ASSERT_TRUE(eventually([&] { return contains(mirror.messages(), "sha265"); }));
  EXPECT_TRUE(delivered(mirror.get(url), model));

  mirror.write_map(empty_map().dump());
  EXPECT_TRUE(eventually([&] { return has_status(mirror.get(url), 403); }));
}

TEST_F(MapFile, ABrokenMapStopsTheStartAndSaysWhere) {
  const auto start_with = [&](std::string_view text) {
    return mirror.cli({"serve", "--listen", "127.0.0.1:0", "--data-dir", mirror.data_dir(), "--map",
                       mirror.scratch().write("broken.json", text)});
  };

  const Outcome misspelt = start_with(misspelt_map);
  EXPECT_NE(misspelt.exit_code, 0);
  EXPECT_TRUE(contains(misspelt.err, "broken.json"));
  EXPECT_TRUE(contains(misspelt.err, "sha265"));
  EXPECT_TRUE(contains(start_with("{\n\"version\": 1,\n\"rules\" []\n}").err, "line 3"));
}

TEST_F(MapFile, OneSavedByAWindowsEditorReadsTheSame) {
  std::string pin = sha256_hex(model);
  for (char& digit : pin) digit = static_cast<char>(std::toupper(digit));
  origin.on(path, file(model));
  mirror.write_map(
      fmt::format("\xEF\xBB\xBF{{\r\n// pinned\r\n\"version\": 1, \"mappings\": {{\"{}\": "
                  "{{\"sha256\": \"{}\"}}}}}}\r\n",
                  url, pin));
  mirror.start({"--strict"});

  EXPECT_TRUE(delivered(mirror.get("/sha256/" + sha256_hex(model)), model));
}

}  // namespace
}  // namespace mm::test
