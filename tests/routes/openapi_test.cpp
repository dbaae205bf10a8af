#include <gmock/gmock.h>

#include <set>

#include "server/routes/api/call.h"

namespace mm::api {
namespace {

Json description() {
  return Json::parse(read_text(MODELMIRROR_SOURCE_DIR "/server/routes/api/openapi.json").value());
}

void collect_references(const Json& value, std::set<std::string>& references) {
  if (value.contains("$ref")) references.insert(value["$ref"].get<std::string>());
  if (!value.is_structured()) return;
  for (const Json& inner : value) collect_references(inner, references);
}

TEST(OpenApi, DescribesExactlyTheRoutesOfTheRouter) {
  const Json document = description();
  std::vector<std::string> described;
  for (const auto& path : document["paths"].items()) {
    for (const auto& method : path.value().items())
      described.push_back(method.key() + " " + path.key());
  }
  std::vector<std::string> routed;
  for (const Route& route : all_routes())
    routed.push_back(lower(route.method).append(" ").append(route.path));
  EXPECT_THAT(described, testing::UnorderedElementsAreArray(routed));
}

TEST(OpenApi, RefersOnlyToWhatItDefines) {
  const Json document = description();
  std::set<std::string> references;
  collect_references(document, references);
  ASSERT_FALSE(references.empty());
  for (const std::string& reference : references) {
    EXPECT_TRUE(document.contains(Json::json_pointer(reference.substr(1)))) << reference;
  }
}

}  // namespace
}  // namespace mm::api
