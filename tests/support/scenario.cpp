#include "tests/support/scenario.h"

#include <iostream>

namespace mm::test {

void Scenario::TearDown() {
  if (mirror.is_running()) mirror.stop();
  if (!HasFailure()) return;
  std::cout << "--- modelmirror's messages\n"
            << mirror.messages() << "--- its access log\n"
            << mirror.access_log() << "--- what the origin was asked\n";
  for (const Request& request : origin.requests()) {
    std::cout << request.method << ' ' << request.headers["Host"] << request.target << ' '
              << request.headers["Range"] << '\n';
  }
}

Json empty_map() { return {{"version", 1}}; }

Json map_with_mapping(const std::string& url, const Json& mapping) {
  Json map = empty_map();
  map["mappings"][url] = mapping;
  return map;
}

Json map_with_rules(std::initializer_list<Json> rules) {
  Json map = empty_map();
  for (const Json& each : rules) map["rules"].push_back(each);
  return map;
}

Json rule(const std::string& match, const std::string& action, Json more) {
  more["match"] = match;
  more["action"] = action;
  return more;
}

}  // namespace mm::test
