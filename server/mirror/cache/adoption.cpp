#include "server/mirror/cache/adoption.h"

#include "common/text.h"
#include "server/mirror/fill/fill_spec.h"
#include "server/policy/variance.h"
#include "server/protocols/adapters.h"
#include "server/store/versions.h"

namespace mm {
namespace {

// The metadata of another URL's version, without the parts that may not apply to the target.
ResponseMeta borrowed(const Version& version, const Target& target) {
  ResponseMeta about = version.description;
  if (version.key == target.key && about.status == 200) return about;
  about = {.etag = etag_of(version.sha256),
           .last_modified = about.last_modified,
           .headers = protocol_for(target.url).kept_headers(target.url, {}),
           .source = blob_key(version.sha256)};
  const std::string_view type = version.description.headers.get("Content-Type");
  if (!type.empty()) about.headers.add("Content-Type", type);
  return about;
}

// Whether the target would have got the same bytes, had it been fetched when `other` was.
bool would_have_got(const Target& target, const FillSpec& spec, const versions::Neighbour& other) {
  const Version& version = other.entry.version;
  if (spec.sha256) return spec.sha256 == version.sha256;
  const Headers asked = spec.sources.empty() ? Headers() : spec.sources.front().forwarded;
  if (!is_shareable(other.scope) ||
      (target.is_frozen() && is_other_variant(version.description.headers, asked)))
    return false;
  if (is_from_sources(spec, version)) return true;
  // The data folder's own map got these bytes by hash, for example from a bundle.
  if (other.is_held && other.scope.empty() && is_by_hash(version.description.source)) return true;
  const auto differs_by_query_alone = [&](const Source& source) {
    return cut(source.name, '?').first == cut(version.description.source, '?').first;
  };
  return target.rule != nullptr && !target.rule->ignore_query.empty() &&
         std::ranges::any_of(spec.sources, differs_by_query_alone);
}

Result<std::optional<Entry>> find_candidate(Store& store, const Target& target,
                                            const FillSpec& spec, const Found& found) {
  if (spec.sha256 && spec.entry.auth_scope.empty()) {
    const Result<std::optional<Version>> readable = store.find_readable(*spec.sha256, target.key);
    if (!readable) return readable.error();
    if (!*readable) return std::nullopt;
    // A hash in the data folder's own map says what the URL has now. A job's map does not.
    return std::optional(
        Entry{**readable, target.is_for_one_job ? (*readable)->fetched_at : wall_time()});
  }
  Result<std::vector<versions::Neighbour>> others =
      store.catalog().read(versions::in_other_scopes, spec.entry);
  if (!others) return others.error();
  // A copy cached before the URL was mapped counts as its first fetch, if the source matches.
  if (target.is_frozen() && found.open_entry &&
      found.open_entry->entry.version.description.status == 200)
    others->push_back({found.open_entry->entry, target.scope});
  for (const versions::Neighbour& other : *others) {
    if (would_have_got(target, spec, other)) return std::optional(other.entry);
  }
  return std::nullopt;
}

}  // namespace

bool may_adopt(const Target& target) {
  if (target.is_variant || target.must_exist) return false;
  if (target.pin && target.pin == protocol_for(target.url).digest_in(target.url)) return true;
  const Rule* rule = target.rule;
  return target.is_frozen() || !target.scope.empty() ||
         (rule != nullptr && !(rule->sources.empty() && rule->ignore_query.empty()));
}

Result<bool> adopt(Store& store, const Secrets& secrets, const Target& target,
                   const std::string& auth_scope, const Found& found) {
  const Result<FillSpec> spec = spec_for(target, found.known, secrets, auth_scope, {});
  const Result<std::optional<Entry>> candidate =
      spec ? find_candidate(store, target, *spec, found) : spec.error();
  if (!candidate) return candidate.error();
  if (!*candidate) return false;
  const Version& version = (*candidate)->version;
  if (spec->size.value_or(version.size) != version.size) return false;

  ResponseMeta about = borrowed(version, target);
  if (is_from_sources(*spec, version)) about.source = version.description.source;
  NewVersion new_version = spec->new_version(std::move(about), version.sha256, version.size);
  new_version.checked_at = (*candidate)->checked_at;
  return store.reuse(new_version);
}

}  // namespace mm
