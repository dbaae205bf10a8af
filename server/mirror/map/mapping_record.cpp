#include "server/mirror/map/mapping_record.h"

#include <nlohmann/json.hpp>

#include "common/json.h"
#include "config/url_map.h"

namespace mm {

bool has_secrets(const Mapping& mapping) {
  const auto is_secret = [](const Url& url) { return has_secret_query(url.str()); };
  return is_secret(mapping.url) || std::ranges::any_of(mapping.sources, is_secret);
}

std::string record_of(const Mapping& mapping, const Secrets& secrets) {
  const std::string json = dump_json(json_of(mapping));
  return has_secrets(mapping) ? secrets.seal(json) : json;
}

Result<Mapping> read_record(const std::string& record, const Secrets& secrets) {
  if (record.starts_with('{')) return parse_mapping(record, "");
  if (const std::optional<std::string> json = secrets.unseal(record))
    return parse_mapping(*json, "");
  return Error{Errc::invalid, "it was sealed with another secret.key", "restore that file"};
}

}  // namespace mm
