#include "server/policy/routing.h"

#include <gtest/gtest.h>

namespace mm {
namespace {

using enum Routing::Disposition;

EffectiveMap example_map() {
  const Result<UrlMap> map = parse_url_map(R"({
    "version": 1,
    "mappings": {
      "https://zoo.test/mapped": {},
      "https://zoo.test/banned/mapped": {},
      "https://closed.test/mapped": {},
      "hf://acme/pinned@main": {"commit": "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"}},
    "rules": [
      {"match": "https://zoo.test/banned/**", "action": "deny"},
      {"match": "https://huggingface.co/acme/banned/**", "action": "deny"},
      {"match": "https://closed.test/**", "action": "deny"},
      {"match": "https://zoo.test/passed/**", "action": "pass"},
      {"match": "https://zoo.test/cached/**", "action": "mirror"}]})");
  return {std::make_shared<UrlMap>(map.value()), std::make_shared<MappingTable>()};
}

TEST(Routes, FollowFromTheMapTheModeAndTheEntryPoint) {
  struct Row {
    std::string_view url;
    bool only_reads;
    // By proxy, by mirror URL, by proxy under --strict, and by proxy under --offline.
    std::array<Routing::Disposition, 4> expected;
  };
  const std::vector<Row> rows = {
      {"zoo.test/mapped", true, {mirror, mirror, mirror, mirror}},
      {"zoo.test/mapped", false, {pass, pass, refuse, refuse}},
      {"zoo.test/cached/a", true, {mirror, mirror, mirror, mirror}},
      {"zoo.test/cached/a", false, {pass, pass, refuse, refuse}},
      {"zoo.test/passed/a", true, {pass, pass, pass, refuse}},
      {"zoo.test/passed/a", false, {pass, pass, pass, refuse}},
      {"zoo.test/unknown", true, {pass, mirror, refuse, mirror}},
      {"zoo.test/banned/mapped", true, {refuse, refuse, refuse, refuse}},
      {"closed.test/mapped", true, {mirror, mirror, mirror, mirror}},
      {"closed.test/other", true, {refuse, refuse, refuse, refuse}},
      {"huggingface.co/acme/pinned/resolve/main/a", true, {mirror, mirror, mirror, mirror}},
      {"huggingface.co/acme/pinned/resolve/dev/a", true, {pass, mirror, refuse, mirror}},
      {"huggingface.co/api/models/acme/pinned/paths-info/main",
       false,
       {mirror, mirror, mirror, mirror}},
      {"huggingface.co/api/whoami-v2", true, {pass, pass, refuse, refuse}},
      {"huggingface.co/models/acme/banned/resolve/main/a", true, {refuse, refuse, refuse, refuse}}};

  const EffectiveMap map = example_map();
  for (const Row& row : rows) {
    const Url url = Url::parse("https://" + std::string(row.url)).value();
    const auto under = [&](Mode mode, EntryPoint entry_point) {
      return route(map, mode, entry_point, row.only_reads, url).disposition;
    };
    const std::array found = {under({}, EntryPoint::proxy), under({}, EntryPoint::mirror_url),
                              under({.strict = true}, EntryPoint::proxy),
                              under({.offline = true}, EntryPoint::proxy)};
    EXPECT_EQ(found, row.expected) << row.url << (row.only_reads ? "" : ", written to");
  }
}

}  // namespace
}  // namespace mm
