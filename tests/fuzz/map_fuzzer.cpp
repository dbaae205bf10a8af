// The input is a URL map.

#include "common/json.h"
#include "common/text.h"
#include "config/url_map.h"
#include "tests/fuzz/property.h"

namespace mm::fuzz {
namespace {

void check_mapping(const UrlMap& map, const Mapping& mapping) {
  require(map.mappings.find(mapping.url.str()) == &mapping, "a mapping is found by its URL");
  require(map.may_intercept(mapping.url.host(), mapping.url.port()), "its host is intercepted");
  const Result<Mapping> again = parse_mapping(dump_json(json_of(mapping)), "");
  require(again && *again == mapping, "it survives being written as JSON");
  if (mapping.path.empty()) return;
  const Mapping* by_path = map.mappings.find_by_path(mapping.path);
  require(by_path != nullptr && by_path->sha256 == mapping.sha256, "its path leads to its bytes");
}

void check_rules(const UrlMap& map) {
  static const Url url = Url::parse("https://old.test/zoo/a%2Fb.onnx?token=1&v=2").value();
  const Rule* rule = map.rule_for(url);
  if (rule == nullptr) return;
  require(Url::parse(rule->key_for(url)).has_value(), "a rule's key is a URL");
  const Result<std::vector<Url>> sources = rule->sources_for(url);
  require(!sources || !sources->empty(), "a rule gives a source or an error");
}

}  // namespace
}  // namespace mm::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace mm;
  const Result<UrlMap> map = parse_url_map(fuzz::text_of(data, size));
  if (!map) {
    fuzz::require_helpful(map.error());
    return 0;
  }
  ++fuzz::accepted;
  for (const auto& [url, mapping] : map->mappings.items()) fuzz::check_mapping(*map, *mapping);
  fuzz::check_rules(*map);
  return 0;
}
