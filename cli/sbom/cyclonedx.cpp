#include "cli/sbom/cyclonedx.h"

#include <fmt/format.h>

#include <utility>

#include "cli/output.h"
#include "cli/sbom/spdx_ids.h"
#include "common/json.h"
#include "common/text.h"
#include "common/version.h"

namespace mm::cli::sbom {
namespace {

using SpdxIds = TextMap<std::string_view>;  // By their lower case, in which the Hub has them.

SpdxIds ids_in(std::string_view list) {
  SpdxIds ids;
  for (const std::string_view id : split(list, ' ')) ids.emplace(lower(id), id);
  return ids;
}

std::string_view spdx_id(std::string_view name, bool is_exception = false) {
  static const SpdxIds licences = ids_in(spdx_licences);
  static const SpdxIds exceptions = ids_in(spdx_exceptions);
  const SpdxIds& ids = is_exception ? exceptions : licences;
  const auto found = ids.find(lower(name));
  return found == ids.end() ? "" : found->second;
}

// Such as "(MIT OR Apache-2.0) AND GPL-2.0-only WITH Classpath-exception-2.0".
bool is_spdx_expression(std::string_view text) {
  std::ptrdiff_t depth = 0;
  bool wants_id = true;
  std::string_view last_operator;
  for (const std::string_view word : split(text, ' ')) {
    if (std::exchange(wants_id, !wants_id)) {
      const std::string_view id = trim(word, "()");
      if (id.empty() || spdx_id(id, last_operator == "WITH") != id) return false;
      const std::size_t opened = word.find_first_not_of('(');
      const std::string_view closing = word.substr(opened + id.size());
      depth += static_cast<std::ptrdiff_t>(opened) - std::ssize(closing);
      if (depth < 0 || closing.find_first_not_of(')') != npos) return false;
    } else if (last_operator = word; word != "AND" && word != "OR" && word != "WITH") {
      return false;
    }
  }
  return depth == 0 && !wants_id && !last_operator.empty();
}

Json licences_json(const std::vector<std::string>& licences) {
  if (licences.size() == 1 && is_spdx_expression(licences.front()))
    return Json::array({{{"expression", licences.front()}, {"acknowledgement", "declared"}}});
  Json list = Json::array();
  for (const std::string& licence : licences) {
    const std::string_view id = spdx_id(licence);
    list.push_back({{"license",
                     {{id.empty() ? "name" : "id", id.empty() ? licence : std::string(id)},
                      {"acknowledgement", "declared"}}}});
  }
  return list;
}

Json property(std::string_view name, const std::string& value) {
  return {{"name", fmt::format("modelmirror:{}", name)}, {"value", value}};
}

class Writer {
 public:
  Json component(const Component& given) {
    const std::string purl = given.purl.str();
    const int namesakes = ++uses_[purl];
    Json json = {{"bom-ref", namesakes == 1 ? purl : fmt::format("{} ({})", purl, namesakes)},
                 {"type", given.type},
                 {"name", given.name},
                 {"purl", purl}};
    if (given.name == given.purl.name && !given.purl.group.empty())
      json["group"] = given.purl.group;
    if (!given.purl.version.empty()) json["version"] = given.purl.version.substr(0, 1024);
    if (given.sha256)
      json["hashes"].push_back({{"alg", "SHA-256"}, {"content", given.sha256->hex()}});
    if (!given.licences.empty()) json["licenses"] = licences_json(given.licences);
    if (!given.repository.empty())
      json["externalReferences"].push_back({{"type", "vcs"}, {"url", given.repository}});
    for (const std::string& url : given.downloads)
      json["externalReferences"].push_back({{"type", "distribution"}, {"url", url}});
    for (const auto& [name, value] : given.properties)
      json["properties"].push_back(property(name, value));
    for (const Component& part : given.parts) json["components"].push_back(component(part));
    return json;
  }

 private:
  TextMap<int> uses_;
};

// A UUID of version 8, from the document's own hash.
std::string serial_number_of(const Json& document) {
  const std::string hex = Sha256::of(dump_json(document)).hex();
  return fmt::format("urn:uuid:{}-{}-8{}-8{}-{}", hex.substr(0, 8), hex.substr(8, 4),
                     hex.substr(12, 3), hex.substr(15, 3), hex.substr(18, 12));
}

}  // namespace

nlohmann::json cyclonedx_of(const Inventory& inventory) {
  const Json tool = {{"type", "application"}, {"name", "modelmirror"}, {"version", version()}};
  const Json subject = {{"bom-ref", "map"}, {"type", "application"}, {"name", inventory.name}};
  Json document = {{"$schema", "http://cyclonedx.org/schema/bom-1.6.schema.json"},
                   {"bomFormat", "CycloneDX"},
                   {"specVersion", "1.6"},
                   {"version", 1},
                   {"components", Json::array()}};
  document["metadata"] = {{"component", subject}};
  document["metadata"]["tools"]["components"].push_back(tool);
  for (const std::string& gap : inventory.gaps)
    document["metadata"]["properties"].push_back(property("not-looked-up", gap));

  Writer writer;
  Json used = Json::array();
  for (const Component& component : inventory.components) {
    document["components"].push_back(writer.component(component));
    used.push_back(document["components"].back()["bom-ref"]);
  }
  for (const auto& [origin, urls] : inventory.services) {
    document["services"].push_back({{"bom-ref", origin}, {"name", origin}, {"endpoints", urls}});
    used.push_back(origin);
  }
  document["dependencies"].push_back({{"ref", "map"}, {"dependsOn", std::move(used)}});
  document["serialNumber"] = serial_number_of(document);
  return document;
}

}  // namespace mm::cli::sbom
