#include "server/protocols/oci/manifest.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "common/json.h"
#include "common/text.h"
#include "server/protocols/oci/names.h"

namespace mm::oci {
namespace {

Error malformed_manifest(std::string_view why) {
  return {Errc::wrong_content, fmt::format("the registry sent a malformed manifest: {}", why),
          "push the image again"};
}

Result<void> add_descriptor(const nlohmann::json& object, std::vector<Descriptor>& descriptors) {
  const std::string_view digest = string_in(object, "digest");
  const std::optional<Sha256> sha256 = digest_from(digest);
  const std::optional<std::uint64_t> size = count_in(object, "size");
  if (!size || !(sha256 || digest.starts_with("sha512:")))
    return malformed_manifest("a descriptor lacks its digest or its size");
  if (!sha256 || object.contains("urls")) return {};
  const nlohmann::json& platform = member_in(object, "platform");
  descriptors.push_back({*sha256, *size, platform.is_null() ? "" : dump_json(platform)});
  return {};
}

Result<void> add_descriptors(const nlohmann::json& list, std::vector<Descriptor>& descriptors) {
  if (!list.is_array() && !list.is_null())
    return malformed_manifest("its descriptors are not in a list");
  for (const nlohmann::json& object : list) MM_TRY(add_descriptor(object, descriptors));
  return {};
}

}  // namespace

Result<Manifest> Manifest::parse(std::string_view text) {
  if (text.size() > max_manifest_size)
    return malformed_manifest("it is over " + format_size(max_manifest_size));
  const Result<nlohmann::json> json = parse_strict_json(text);
  if (!json || !json->is_object()) return malformed_manifest("it is not a JSON object");
  const bool is_index = json->contains("manifests");
  if (!is_index && !json->contains("layers") && !json->contains("config") &&
      !json->contains("fsLayers"))
    return malformed_manifest("it has neither layers nor manifests");
  Manifest manifest{.media_type = printable(string_in(*json, "mediaType"))};
  if (manifest.media_type.empty() && !json->contains("fsLayers"))
    manifest.media_type =
        fmt::format("application/vnd.oci.image.{}.v1+json", is_index ? "index" : "manifest");
  // Ollama writes an empty descriptor for a model that has no configuration.
  if (const nlohmann::json& config = member_in(*json, "config");
      !string_in(config, "digest").empty())
    MM_TRY(add_descriptor(config, manifest.blobs));
  MM_TRY(add_descriptors(member_in(*json, "layers"), manifest.blobs));
  MM_TRY(add_descriptors(member_in(*json, "manifests"), manifest.manifests));
  return manifest;
}

bool names_manifest_type(std::string_view field) {
  return field.find("/vnd.oci.") != npos || field.find("/vnd.docker.") != npos;
}

}  // namespace mm::oci
