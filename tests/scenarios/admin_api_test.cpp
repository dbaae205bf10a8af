#include "common/text.h"
#include "tests/support/scenario.h"

namespace mm::test {
namespace {

class AdminApi : public Scenario {
 protected:
  void SetUp() override {
    origin.on("/copy", file(model));
    mirror.start_with(empty_map(), {"--strict"});
  }

  [[nodiscard]] Json entry_with(const std::string& field, const Json& value) const {
    Json changed = entry;
    changed[field] = value;
    return changed;
  }

  // Returns the route of the new mapping.
  std::string add_entry() {
    const Reply added = mirror.admin("POST", "/mappings?wait=true", entry);
    EXPECT_TRUE(has_status(added, 201));
    EXPECT_EQ(added.json().at("state"), "stored");
    return "/mappings/" + added.json().at("id").get<std::string>();
  }

  const Json entry = {
      {"url", url}, {"sha256", sha256_hex(model)}, {"sources", Words{"http://bucket.test/copy"}}};
};

TEST_F(AdminApi, EveryRouteNeedsTheToken) {
  for (const std::string route : {"mappings", "artifacts", "fills", "unmapped", "events"}) {
    EXPECT_TRUE(has_status(mirror.get("/api/v1/" + route), 401));
    EXPECT_TRUE(has_status(mirror.get("/api/v1/" + route, {{"Authorization", "Bearer no"}}), 401));
    EXPECT_TRUE(mirror.admin("GET", "/" + route).json().at("next").is_null());
  }
  EXPECT_TRUE(has_status(mirror.ask({"POST", "/api/v1/mappings", {}, entry.dump()}), 401));
  EXPECT_TRUE(mirror.list("/mappings").empty());
}

TEST_F(AdminApi, WithoutAGivenTokenOneIsMadeForTheOwnerAlone) {
  using std::filesystem::perms;
  mirror.environment.clear();
  mirror.restart();

  const std::filesystem::path token_file = mirror.data_dir() / "admin.token";
  EXPECT_EQ(status(token_file).permissions(), perms::owner_read | perms::owner_write);
  const std::string token(trim(contents_of(token_file)));
  EXPECT_TRUE(has_status(mirror.get("/api/v1/fills", {{"Authorization", "Bearer " + token}}), 200));
  EXPECT_TRUE(has_status(mirror.admin("GET", "/fills"), 401));
}

TEST_F(AdminApi, WhatItAcknowledgesSurvivesACrash) {
  const std::string route = add_entry();
  mirror.crash();
  origin.go_down();
  mirror.start({"--strict"});

  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_EQ(mirror.admin("GET", route).json().at("url"), url);
  EXPECT_TRUE(mirror.lists("/events", url));
}

TEST_F(AdminApi, WithoutWaitTheFetchRunsInTheBackground) {
  const Gate rest;
  origin.on("/copy", file(model, {.pause = {{256 * kib, rest}}}));

  const Reply added = mirror.admin("POST", "/mappings", entry);
  ASSERT_TRUE(has_status(added, 201));
  EXPECT_EQ(added.json().at("state"), "pending");
  ASSERT_TRUE(eventually([&] {
    const Json fills = mirror.list("/fills", url);
    return !fills.empty() && fills[0].at("received") == 256 * kib;
  }));
  EXPECT_EQ(mirror.list("/fills").at(0).at("size"), model.size());

  rest.open();
  EXPECT_TRUE(eventually([&] { return mirror.list("/mappings").at(0).at("state") == "stored"; }));
  EXPECT_TRUE(eventually([&] { return mirror.list("/fills").empty(); }));
}

TEST_F(AdminApi, ABackgroundFetchThatFailsSaysSo) {
  const Json dead = entry_with("sources", Words{"http://bucket.test/absent"});
  ASSERT_TRUE(has_status(mirror.admin("POST", "/mappings", dead), 201));

  EXPECT_TRUE(eventually([&] { return mirror.list("/mappings").at(0).at("state") == "failed"; }));
}

TEST_F(AdminApi, WithWaitAFailureGivesTheCauseAndKeepsNothing) {
  const Reply wrong =
      mirror.admin("POST", "/mappings?wait=true", entry_with("sha256", sha256_hex(other_model)));
  EXPECT_TRUE(has_status(wrong, 422));
  EXPECT_TRUE(contains(wrong.json().at("detail").get<std::string>(), sha256_hex(model)));
  const Json dead = entry_with("sources", Words{"http://bucket.test/absent"});
  EXPECT_TRUE(has_status(mirror.admin("POST", "/mappings?wait=true", dead), 422));

  EXPECT_TRUE(mirror.list("/mappings").empty());
  EXPECT_TRUE(mirror.list("/artifacts").empty());
  EXPECT_TRUE(has_status(mirror.get(url), 403));
}

TEST_F(AdminApi, RepeatingIsHarmlessAndContradictingIsAConflict) {
  add_entry();

  EXPECT_TRUE(has_status(mirror.admin("POST", "/mappings", entry), 200));
  EXPECT_TRUE(has_status(
      mirror.admin("POST", "/mappings", entry_with("sha256", sha256_hex(other_model))), 409));
  EXPECT_EQ(mirror.list("/mappings").size(), 1U);
  EXPECT_TRUE(delivered(mirror.get(url), model));
}

TEST_F(AdminApi, AMalformedMappingIsAProblemThatNamesTheField) {
  const Json bad_values = {{"url", 7}, {"sha256", "f00d"}, {"size", -1}, {"sha265", "misspelt"}};
  for (const auto& [field, value] : bad_values.items()) {
    const Reply problem = mirror.admin("POST", "/mappings", entry_with(field, value));
    EXPECT_TRUE(has_status(problem, 400));
    EXPECT_TRUE(contains(problem.headers["Content-Type"], "application/problem+json"));
    EXPECT_TRUE(contains(problem.json().value("detail", ""), field));
  }
  const Headers admin = {{"Authorization", std::string("Bearer ") + Server::admin_token}};
  EXPECT_TRUE(has_status(mirror.ask({"POST", "/api/v1/mappings", admin, "{\"url\":"}), 400));
  EXPECT_TRUE(mirror.list("/mappings").empty());
}

TEST_F(AdminApi, PutReplacesAMapping) {
  const std::string route = add_entry();
  origin.on("/copy", file(other_model));

  EXPECT_TRUE(
      has_status(mirror.admin("PUT", route, entry_with("sha256", sha256_hex(other_model))), 200));
  EXPECT_TRUE(delivered(mirror.get(url), other_model));
}

TEST_F(AdminApi, DeleteTakesTheUrlOutOfTheMap) {
  const std::string route = add_entry();
  ASSERT_TRUE(delivered(mirror.get(url), model));

  EXPECT_TRUE(has_status(mirror.admin("DELETE", route), 204));
  EXPECT_TRUE(has_status(mirror.get(url), 403));
  EXPECT_TRUE(has_status(mirror.admin("GET", route), 404));
}

TEST_F(AdminApi, TheMapFileWinsAConflict) {
  add_entry();
  mirror.stop();
  origin.on(path, file(other_model));
  mirror.start_with(map_with_mapping(url, {{"sha256", sha256_hex(other_model)}}));

  EXPECT_TRUE(delivered(mirror.get(url), other_model));
}

TEST_F(AdminApi, ListsAreFilteredByUrl) {
  add_entry();
  const std::string twin = url + "?twin=1&of=it";
  ASSERT_TRUE(
      has_status(mirror.admin("POST", "/mappings?wait=true", entry_with("url", twin)), 201));

  for (const char* route : {"/mappings", "/artifacts"}) {
    EXPECT_EQ(mirror.list(route).size(), 2U) << route;
    const Json found = mirror.list(route, twin);
    ASSERT_EQ(found.size(), 1U) << route;
    EXPECT_EQ(found[0].at("url"), twin);
  }
}

}  // namespace
}  // namespace mm::test
