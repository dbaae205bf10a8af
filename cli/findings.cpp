#include "cli/findings.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/licence.h"
#include "config/snapshot.h"
#include "server/formats/names.h"
#include "server/mirror/check/judgement.h"
#include "server/policy/hub_licence.h"

namespace mm::cli {
namespace {

Result<std::vector<HubLicences>> hub_licences_of(const MapEditor& editor, const Mapping& file) {
  std::vector<HubLicences> stated;
  if (!editor.map().policy->licences.is_set()) return stated;
  for (Resource revision : revisions_behind(file)) {
    const Mapping* pin = editor.map().mappings.find(revision.url().str());
    if (pin != nullptr && pin->snapshot) revision = revision.at(pin->snapshot->commit);
    // An offline job needs the description too. A failure shows in the next step.
    if (revision.is_at_commit()) std::ignore = editor.fetch({Mapping{revision.url()}});
    const Result<std::vector<std::string>> licences = licences_of_commit(editor, revision);
    if (!licences) return licence_not_known(revision.name(), licences.error());
    stated.push_back({revision.name(), *licences});
  }
  return stated;
}

}  // namespace

Result<formats::Findings> findings_of(const AdminClient& admin, const Url& url,
                                      const Sha256& sha256, bool thorough) {
  const Result<Json> answer =
      admin.call("GET", fmt::format("/blobs/{}/findings?thorough={}&{}", sha256.hex(), thorough,
                                    query_parameter("name", formats::file_name_of(url))));
  if (!answer) return answer.error();
  return formats::findings_from(*answer);
}

Result<std::vector<Mapping>> stored_files_of(const AdminClient& admin, const Mapping& snapshot) {
  const std::optional<Resource> revision = resource_of(snapshot.url);
  const Result<Json> records = admin.list("/snapshots/" + pin_of(snapshot));
  if (!records) return records.error();
  std::map<std::string, Mapping> by_path;
  std::vector<std::string> paths;
  for (const Json& record : *records) {
    const std::optional<Resource> file = resource_of_key(text_of(record, "url"));
    if (!file || !revision || file->kind != Resource::Kind::file ||
        file->repository != revision->repository || text_of(record, "status") != "200")
      continue;
    const Mapping mapping{file->url(), Sha256::from_hex(text_of(record, "sha256")),
                          record.value("size", std::uint64_t{0})};
    if (by_path.emplace(file->path(), mapping).second) paths.push_back(file->path());
  }
  std::vector<Mapping> files;
  for (const std::string& path : included_among(snapshot, paths)) files.push_back(by_path[path]);
  return files;
}

Result<void> check_against_policy(const MapEditor& editor, const Mapping& mapping) {
  const std::shared_ptr<const ModelPolicy>& policy = editor.map().policy;
  if (!policy) return {};
  const Result<std::vector<Mapping>> files =
      mapping.snapshot ? stored_files_of(editor.admin(), mapping) : std::vector{mapping};
  if (!files) return files.error();
  std::optional<std::vector<HubLicences>> stated;  // The same for all files of a snapshot.
  for (const Mapping& file : *files) {
    if (!file.sha256 || is_excepted(*policy, file.url) ||
        policy->excepted_hashes.contains(*file.sha256))
      continue;
    const Result<std::vector<HubLicences>> found = stated ? *stated : hub_licences_of(editor, file);
    const Result<formats::Findings> findings =
        found ? findings_of(editor.admin(), file.url, *file.sha256, true) : found.error();
    if (!findings) return findings.error();
    stated = *found;
    const Result<void> verdict = judge(*policy, *file.sha256, *findings, *found);
    if (verdict) continue;
    Error error = verdict.error();
    if (mapping.snapshot) error.cause = fmt::format("{}: {}", shown(file), error.cause);
    return error;
  }
  return {};
}

}  // namespace mm::cli
