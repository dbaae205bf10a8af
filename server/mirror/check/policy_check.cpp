#include "server/mirror/check/policy_check.h"

#include "server/formats/names.h"
#include "server/mirror/check/whole_file.h"
#include "server/mirror/map/live_map.h"
#include "server/mirror/serve/reply.h"
#include "server/policy/hub_licence.h"
#include "server/protocols/adapters.h"
#include "server/protocols/redirects.h"
#include "server/store/blob_refs.h"
#include "server/store/detached.h"

namespace mm {
namespace {

Result<formats::SharedSource> bytes_of(const OpenEntry& stored) {
  if (!stored.file) return formats::source_of(stored.body);
  return formats::source_of(*stored.file, stored.entry.version.size);
}

// Blocks.
Result<std::vector<std::string>> licences_in_stored(const OpenEntry& description) {
  if (!description.file) return licences_in_description(description.body);
  if (description.entry.version.size > max_reply_size)
    return Error{Errc::too_large, "its description is too large"};
  std::string text(description.entry.version.size, '\0');
  MM_TRY(description.file->read(0, text));
  return licences_in_description(text);
}

// The client would unpack it. A search does that only for gzip.
Result<void> check_coding(const Headers& fields) {
  const std::string coding = lower(fields.get("Content-Encoding"));
  if (coding.empty() || coding == "identity" || coding == "gzip") return {};
  return not_judged("it has the Content-Encoding " + printable(coding),
                    R"(add its URL to "except")");
}

}  // namespace

std::shared_ptr<const ModelPolicy> PolicyCheck::policy() const {
  return map_.has_policy() ? map_.for_clients()->file->policy : nullptr;
}

bool PolicyCheck::covers(const Url& url) const {
  const std::shared_ptr<const ModelPolicy> rules = policy();
  return rules && !is_excepted(*rules, url);
}

PolicyCheck::Origin PolicyCheck::origin_of(const Target& target, const Headers& kept) {
  std::vector<Url> sources = redirects_in(kept);
  if (target.mapping != nullptr)
    std::ranges::move(origins_of(*target.mapping), std::back_inserter(sources));
  return {formats::file_name_of(target.url), revisions_behind(target.url, sources)};
}

Task<Result<std::vector<std::string>>> PolicyCheck::licences_at(RequestContext& context,
                                                                Resource revision) {
  const std::shared_ptr<const EffectiveMap> map = map_.for_clients();
  const Mapping* pin = revision.is_at_commit() ? nullptr : map->find_snapshot(revision);
  if (pin != nullptr && pin->snapshot) revision = revision.at(pin->snapshot->commit);
  const Url url = revision.description().url();
  const Target target = target_of(url, Routing(), parts_.secrets);
  // The client's login is for the host that it has asked, which a mapping's source may not be.
  Request request{.peer = context.request.peer};
  if (context.url.starts_with(fmt::format("{}/", url.origin())))
    request.headers = credentials_in(context.request.headers);
  RequestContext asking{request, context.client};
  Result<WholeFile> description = co_await store_whole_file(parts_, asking, target, false);
  if (!description && description.error().upstream_status / 100 != 4) {
    // `sync` keeps what it was told about a branch under a detached key.
    const Target sample{.url = url, .key = detached_key(target.key)};
    const std::string everyone;
    const auto held = co_await parts_.cache.look_up_local(sample, everyone);
    if (held && held->open_entry && held->open_entry->entry.version.description.status == 200)
      description = WholeFile{held->open_entry};
  }
  // A substitute for the Hub may have only files.
  if (!description && description.error().upstream_status == 404)
    co_return std::vector<std::string>();
  if (!description) co_return description.error();

  const Sha256& hash = description->stored->entry.version.sha256;
  {
    const std::scoped_lock lock(mutex_);
    if (const auto known = licences_.find(hash); known != licences_.end()) co_return known->second;
  }
  Result<std::vector<std::string>> licences =
      co_await parts_.disk.run(licences_in_stored, *description->stored);
  constexpr std::size_t most_descriptions = 10'000;
  const std::scoped_lock lock(mutex_);
  if (licences_.size() >= most_descriptions) licences_.clear();
  if (licences) licences_.emplace(hash, *licences);
  co_return licences;
}

Task<Result<std::vector<HubLicences>>> PolicyCheck::hub_licences(RequestContext& context,
                                                                 const ModelPolicy& rules,
                                                                 const Origin& origin) {
  std::vector<HubLicences> stated;
  if (!rules.licences.is_set()) co_return stated;
  for (const Resource& revision : origin.revisions) {
    const Result<std::vector<std::string>> licences = co_await licences_at(context, revision);
    // A client that has a login sends it when it is asked to.
    if (!licences && licences.error().upstream_status == 401) co_return licences.error();
    if (!licences) co_return licence_not_known(revision.name(), licences.error());
    stated.push_back({revision.name(), *licences});
  }
  co_return stated;
}

Task<Result<void>> PolicyCheck::check_source(RequestContext& context, const Target& target) {
  const std::shared_ptr<const ModelPolicy> rules = policy();
  if (!rules || !rules->licences.is_set()) co_return Result<void>();
  const bool may_be_excepted =
      target.pin ? rules->excepted_hashes.contains(*target.pin) : !rules->excepted_hashes.empty();
  if (may_be_excepted) co_return Result<void>();
  const Origin origin = origin_of(target, {});
  const Result<std::vector<HubLicences>> stated = co_await hub_licences(context, *rules, origin);
  // Upstream's answer about the file says more than a failed lookup.
  co_return stated ? judge_repositories(*rules, *stated) : Result<void>();
}

Task<Result<void>> PolicyCheck::check_stored(RequestContext& context, const Origin& origin,
                                             const OpenEntry& file) {
  const std::shared_ptr<const ModelPolicy> rules = policy();
  const Version& version = file.entry.version;
  const ResponseMeta& about = version.description;
  if (!rules || about.status != 200 || rules->excepted_hashes.contains(version.sha256))
    co_return Result<void>();
  if (const Result<void> plain = check_coding(about.headers); !plain) co_return plain;
  const Result<std::vector<HubLicences>> stated = co_await hub_licences(context, *rules, origin);
  if (!stated) co_return stated.error();

  const Selection selection =
      select(context.request.headers, {about.etag, about.last_modified, version.size});
  const std::optional<ExpectedHead> expected =
      expected_head(context.request, selection, version.size);
  const FindingsCache::Open open = [&] { return bytes_of(file); };
  const FindingsCache::Found findings =
      co_await findings_.find(context, version.sha256, origin.name, open, expected);
  if (!findings) co_return findings.error();
  co_return judge(*rules, version.sha256, **findings, *stated);
}

Task<Result<void>> PolicyCheck::check_file(RequestContext& context, const Target& target,
                                           const OpenEntry& file) {
  if (!covers(target.url)) co_return Result<void>();
  const Origin origin = origin_of(target, file.entry.version.description.headers);
  co_return co_await check_stored(context, origin, file);
}

Task<Result<void>> PolicyCheck::check_blob(RequestContext& context, const OpenEntry& file) {
  const std::shared_ptr<const EffectiveMap> map = map_.for_clients();
  const Sha256& sha256 = file.entry.version.sha256;
  // Another map may have given an excepted URL these bytes, so only this map's pin counts.
  if (const Mapping* mapping = map->find_by_pin(sha256)) {
    const Target target = target_of(*mapping, parts_.secrets);
    co_return co_await check_file(context, target, file);
  }
  const auto read = [&] { return store_.catalog().read(blob_refs::provenance, sha256); };
  const Result<std::vector<blob_refs::Provenance>> places =
      co_await parts_.disk.run(std::ref(read));
  if (!places) co_return places.error();
  std::vector<Url> urls;
  Origin origin;
  for (const blob_refs::Provenance& place : *places) {
    const std::size_t start = place.key.starts_with(detached_prefix) ? detached_prefix.size() : 0;
    const Result<Url> url = Url::parse(place.key.substr(start));
    if (url) urls.push_back(*url);
    std::ranges::move(redirects_in(Headers::parse(place.headers)), std::back_inserter(urls));
    if (url && !formats::promises_pickle(origin.name)) origin.name = formats::file_name_of(*url);
  }
  if (!urls.empty()) origin.revisions = revisions_behind(urls.front(), urls);
  co_return co_await check_stored(context, origin, file);
}

Task<Result<void>> PolicyCheck::check_body(RequestContext& context, const Url& url,
                                           const Headers& fields, const std::string& body) {
  const std::shared_ptr<const ModelPolicy> rules = policy();
  if (!rules || body.empty() || is_excepted(*rules, url)) co_return Result<void>();
  if (const Result<void> plain = check_coding(fields); !plain) co_return plain;
  const Sha256 sha256 = co_await parts_.disk.run(&Sha256::of, body);
  const FindingsCache::Open open = [&] { return formats::source_of(body); };
  // It may be an error page, so its name promises nothing.
  const std::string name;
  const std::optional<ExpectedHead> unknown;
  const FindingsCache::Found findings =
      co_await findings_.find(context, sha256, name, open, unknown);
  if (!findings) co_return findings.error();
  co_return judge(*rules, sha256, **findings, {});
}

}  // namespace mm
