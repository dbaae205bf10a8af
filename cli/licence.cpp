#include "cli/licence.h"

#include <fmt/format.h>

#include "server/policy/hub_licence.h"
#include "server/protocols/adapters.h"

namespace mm::cli {
namespace {

Result<std::string> hash_of_description(const MapEditor& editor, const Resource& revision) {
  const Url url = revision.description().url();
  const Result<Json> records = revision.is_at_commit()
                                   ? editor.admin().list("/snapshots/" + revision.revision)
                                   : Json::array();
  if (!records) return records.error();
  for (const Json& record : *records) {
    if (text_of(record, "url") == url.str() && text_of(record, "status") == "200")
      return text_of(record, "sha256");
  }
  const Result<Stored> sample = editor.sample(url, std::nullopt, false);
  if (!sample) return sample.error();
  return sample->sha256.hex();
}

std::string licence_in_stored_file(const MapEditor& editor, const Mapping& mapping) {
  std::string hash = pin_of(mapping);
  if (hash.empty()) {
    const Result<Stored> stored = editor.look_up({mapping});
    if (!stored) return "";
    hash = stored->sha256.hex();
  }
  const Result<Json> report = editor.admin().call("GET", "/blobs/" + hash + "/inspect");
  return report ? text_of(*report, "licence") : "";
}

}  // namespace

Result<std::vector<std::string>> licences_of_commit(const MapEditor& editor,
                                                    const Resource& commit) {
  const Result<std::string> hash = hash_of_description(editor, commit);
  if (!hash) return hash.error();
  std::string description;
  const AdminClient::Writer append = [&](std::string_view piece) {
    description += piece;
    return Result<void>();
  };
  MM_TRY(editor.admin().read("/api/v1/blobs/" + *hash, append));
  return licences_in_description(description);
}

std::string licence_of(const MapEditor& editor, const Mapping& mapping) {
  if (std::optional<Resource> resource = resource_of(mapping.url)) {
    if (mapping.snapshot) resource = resource->at(mapping.snapshot->commit);
    const Result<std::vector<std::string>> licences = licences_of_commit(editor, *resource);
    if (licences && !licences->empty()) return fmt::format("{}", fmt::join(*licences, ", "));
  }
  return mapping.snapshot || mapping.reply ? "" : licence_in_stored_file(editor, mapping);
}

}  // namespace mm::cli
