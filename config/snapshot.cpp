#include "config/snapshot.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include <set>
#include "common/text.h"
#include "config/fields.h"

namespace mm {

Mapping snapshot_of(const Resource& revision, std::string_view commit) {
  Mapping mapping{.url = revision.description().url(), .snapshot = Snapshot{std::string(commit)}};
  if (!commit.empty()) mapping.sources = {revision.description().at(commit).url()};
  return mapping;
}

Result<Mapping> read_snapshot(std::string_view name, const nlohmann::json& object, bool has_url) {
  static constexpr auto fields =
      std::to_array<std::string_view>({"url", "commit", "include", "note"});
  const Result<Resource> revision = parse_revision_name(name);
  if (!revision) return revision.error();
  if (!object.is_object()) return wrong_type("its value", object, R"(an object with a "commit")");
  MM_TRY(check_fields(object, Names(fields).subspan(has_url ? 0 : 1)));
  for (const std::string_view field : {"commit", "note"}) MM_TRY(text_field(object, field));
  const Result<std::vector<std::string_view>> include = list_field(object, "include");
  if (!include) return include.error();

  std::string commit = lower(*text_field(object, "commit"));
  const bool names_commit = revision->is_at_commit();
  if (commit.empty() && names_commit) commit = revision->revision;
  if (!is_commit(commit) && !(commit.empty() && has_url)) {
    return Error{Errc::invalid, R"("commit" is missing, or is not a full commit id)",
                 "give its 40 hexadecimal digits, or let `modelmirror add` look it up"};
  }
  if (names_commit && commit != revision->revision) {
    return Error{Errc::invalid, "the name has another commit in it", R"(leave "commit" out)"};
  }
  Mapping mapping = snapshot_of(*revision, commit);
  mapping.snapshot->include.assign(include->begin(), include->end());
  mapping.note = *text_field(object, "note");
  return mapping;
}

std::string name_of(const Mapping& mapping) {
  return mapping.snapshot ? resource_of(mapping.url)->name() : mapping.url.str();
}

Result<Url> url_named(std::string_view name) {
  if (!is_revision_name(name)) return Url::parse(name);
  const Result<Resource> revision = parse_revision_name(name);
  if (!revision) return revision.error();
  return revision->url();
}

// `*` crosses slashes and "folder/" means all that is in it.
std::vector<std::string> included_among(const Mapping& snapshot, std::vector<std::string> files) {
  const std::vector<std::string>& include = snapshot.snapshot->include;
  if (include.empty()) return files;
  // A lock names each of its files, so plain names are looked up and not matched.
  const std::set<std::string_view> names(include.begin(), include.end());
  std::vector<std::string> globs;
  for (const std::string& pattern : include) {
    if (pattern.ends_with('/')) globs.push_back(pattern + '*');
    if (pattern.find_first_of("*?[\\") != npos) globs.push_back(pattern);
  }
  std::erase_if(files, [&](const std::string& file) {
    return !names.contains(file) && std::ranges::none_of(globs, [&](const std::string& glob) {
      return ::fnmatch(glob.c_str(), file.c_str(), 0) == 0;
    });
  });
  return files;
}

}  // namespace mm
