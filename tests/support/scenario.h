#pragma once

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <string>

#include "tests/support/content.h"
#include "tests/support/scripts.h"
#include "tests/support/server.h"

namespace mm::test {

// An origin, a mirror in front of it that the test starts, and a file to pass between them.
class Scenario : public testing::Test {
 protected:
  // Stops the mirror, and shows its logs if the test has failed.
  void TearDown() override;

  Origin origin;
  Server mirror{origin};

  const std::string path = "/resnet.weights";
  const std::string url = "http://zoo.test" + path;
  const std::string secure_url = "https://zoo.test" + path;
  // Of an odd size, so that no buffer's edge is the end of the file.
  const std::string model = weights(mib + 321);
  const std::string other_model = weights(mib + 321, 1);
};

// URL maps, in the full form.
Json empty_map();
Json map_with_mapping(const std::string& url, const Json& mapping = Json::object());
Json map_with_rules(std::initializer_list<Json> rules);

// A rule, with any further fields in `more`.
Json rule(const std::string& match, const std::string& action, Json more = Json::object());

}  // namespace mm::test
