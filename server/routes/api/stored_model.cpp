#include "server/routes/api/stored_model.h"

#include "server/formats/names.h"
#include "server/store/blob_refs.h"
#include "server/store/detached.h"
#include "server/store/store.h"

namespace mm {
namespace {

Result<Sha256> find_beside(Store& store, const blob_refs::Place& place, const Url& url,
                           const std::string& name) {
  const Result<Url> beside = formats::url_beside(url, name);
  if (!beside) return beside.error();
  std::vector<std::string> keys = {beside->str(), std::string(cut(beside->str(), '?').first)};
  // A detached sample of upstream belongs with the detached samples beside it, so try those first.
  if (place.key.starts_with(detached_prefix))
    keys.insert(keys.begin(), {detached_key(keys.front()), detached_key(keys.back())});
  for (const std::string& key : keys) {
    const auto found = store.catalog().read(blob_refs::contemporary, place, key);
    if (!found) return found.error();
    if (*found) return **found;
  }
  return Error{Errc::not_found, "the mirror has not stored it"};
}

}  // namespace

Result<formats::SharedSource> open_stored(Store& store, const Sha256& sha256) {
  const Result<std::optional<Blob>> blob = store.blobs().open(sha256);
  if (!blob) return blob.error();
  if (!*blob) {
    return Error{Errc::not_found, "no stored file has the SHA-256 " + sha256.hex(),
                 "see GET /api/v1/artifacts for those that are stored"};
  }
  return formats::source_of((*blob)->file, (*blob)->status.size);
}

Result<StoredModel> inspect_stored(Store& store, const Sha256& sha256, const std::string& key,
                                   const formats::InspectOptions& options) {
  const Result<formats::SharedSource> source = open_stored(store, sha256);
  if (!source) return source.error();
  const auto place = store.catalog().read(blob_refs::of, sha256, key);
  if (!place) return place.error();
  if (!*place && !key.empty()) {
    return Error{Errc::not_found, "that URL has never had these bytes", "leave out ?url="};
  }
  StoredModel model{.key = *place ? (*place)->key : ""};
  if (model.key.starts_with(detached_prefix)) model.key.erase(0, detached_prefix.size());
  const Result<Url> url = Url::parse(model.key);
  const formats::OpenCompanion open =
      [&](const std::string& name) -> Result<formats::SharedSource> {
    const Result<Sha256> found = find_beside(store, **place, *url, name);
    if (!found) return found.error();
    model.companions.emplace(name, *found);
    return open_stored(store, *found);
  };
  Result<formats::Report> report =
      url ? formats::inspect(**source, formats::file_name_of(*url), open, options)
          : formats::inspect(**source, "", {}, options);
  // Upstream may not have been asked for the new companions yet. Accepting does ask, and compares.
  if (report && report->mismatch() != nullptr && *place && (*place)->key != model.key) {
    model.companions.clear();
    report = formats::inspect(**source, formats::file_name_of(*url), {}, options);
  }
  if (!report) return report.error();
  model.report = std::move(*report);
  return model;
}

}  // namespace mm
