#include "server/routes/api/source_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "server/routes/api/sample.h"
#include "server/routes/api/subject.h"
#include "server/store/blob_refs.h"

namespace mm::api {
namespace {

// What the sources must do for the check to pass.
enum class Proof : std::uint8_t { nothing, no_other_bytes, same_bytes };

// Blocks.
Result<Proof> proof_needed(const Services& services, const Mapping& mapping, const Sha256& sha256) {
  const std::string key = services.secrets.redact(mapping.url.str());
  const Result<std::optional<Version>> stored = services.store.find_readable(sha256, key);
  const auto history =
      stored ? services.store.catalog().read(blob_refs::provenance, sha256) : stored.error();
  if (!history) return history.error();
  const bool has_own_sources = !mapping.sources.empty();
  const bool is_known =
      *stored || std::ranges::count(*history, key, &blob_refs::Provenance::key) != 0;
  if (!is_known) {
    // The fetch will ask the sources, unless a bucket or a parent has the hash, as from an upload.
    if (services.fleet == nullptr && !services.settings.upstream.parent) return Proof::nothing;
    return has_own_sources ? Proof::same_bytes : Proof::no_other_bytes;
  }

  std::set<std::string> names;
  for (const Url& source : mapping.sources_or_url())
    names.insert(services.secrets.redact(source.str()));
  const bool was_given = std::ranges::any_of(*history, [&](const blob_refs::Provenance& place) {
    return names.contains(place.source) ||
           (place.key == key && !has_own_sources && place.source != blob_key(sha256));
  });
  const bool was_uploaded =
      std::ranges::count(*history, "upload", &blob_refs::Provenance::source) != 0;
  const std::shared_ptr<const EffectiveMap> map = services.map.current();
  const Mapping* present = map->find(mapping.url.str());
  const bool is_same = present != nullptr && present->sources == mapping.sources &&
                       present->sha256.value_or(sha256) == sha256;
  // A link may die or change after its file has been stored. That is what mappings are for.
  if ((is_same || services.settings.offline) && (was_given || was_uploaded)) return Proof::nothing;
  if (has_own_sources) return Proof::same_bytes;
  if (was_given) return Proof::nothing;
  return was_uploaded ? Proof::no_other_bytes : Proof::same_bytes;
}

Error held_to_other_bytes(const Sha256& held, const Url& source, const Version& found,
                          const Secrets& secrets) {
  return {Errc::wrong_bytes,
          fmt::format("jobs get {} for this URL, but {} has {}", held.hex(),
                      secrets.redact(source.str()), found.sha256.hex()),
          "to give jobs that file, put its SHA-256 in the mapping too"};
}

}  // namespace

Task<Result<void>> check_sources(const Services& services, const Mapping& mapping) {
  if (mapping.snapshot || mapping.reply) co_return Result<void>();
  // Do not look a pinned mapping up: that would adopt the stored bytes under this URL.
  Result<std::optional<Sha256>> held = mapping.sha256;
  if (!mapping.sha256) held = co_await held_hash(services, mapping);
  if (!held) co_return held.error();
  if (!*held) co_return Result<void>();
  const Sha256 sha256 = held->value_or(Sha256());
  const Result<Proof> proof = co_await services.disk.run(proof_needed, services, mapping, sha256);
  if (!proof) co_return proof.error();
  if (*proof == Proof::nothing) co_return Result<void>();

  std::optional<Error> failure;
  for (const Url& source : mapping.sources_or_url()) {
    const Sampling sampling{.url = source,
                            .sha256 = mapping.sha256,
                            .retries = *proof == Proof::same_bytes,
                            .accept = mapping.accept};
    const Result<Version> found = co_await take_sample(services, sampling);
    if (found && found->sha256 == sha256) co_return Result<void>();
    Error error =
        found ? held_to_other_bytes(sha256, source, *found, services.secrets) : found.error();
    if (is_our_failure(error)) co_return error;
    if (*proof == Proof::no_other_bytes && error.code != Errc::wrong_bytes) continue;
    if (failure) error.cause = failure->cause + "; " + error.cause;
    failure = std::move(error);
  }
  if (failure) co_return *failure;
  co_return Result<void>();
}

}  // namespace mm::api
