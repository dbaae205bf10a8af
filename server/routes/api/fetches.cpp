// Getting files into the store, and finding out about sources, without changing the map.

#include "server/policy/credentials.h"
#include "server/protocols/adapters.h"
#include "server/protocols/github/github_file.h"
#include "server/protocols/redirects.h"
#include "server/routes/api/sample.h"
#include "server/routes/api/snapshots.h"
#include "server/routes/api/source_check.h"
#include "server/routes/api/stored_text.h"
#include "server/routes/api/subject.h"
#include "server/store/detached.h"
#include "server/store/versions.h"
#include "server/upstream/git.h"

namespace mm::api {
namespace {

constexpr std::uint64_t max_steps_back = 100'000;

Error not_stored() { return {Errc::not_found, "this is not stored", "fetch it, or upload it"}; }

Json file_json(const Secrets& secrets, const Url& url, const Version& version) {
  Json file = {
      {"url", secrets.redact(url.str())}, {"sha256", version.sha256.hex()}, {"size", version.size}};
  if (const std::optional<Url> target = redirect_to_pin(url, version.description.headers))
    file["redirected_to"] = target->str();
  return file;
}

// A pin that differs from the one in force must not replace the URL's expected hash.
Task<Result<Target>> target_for(const Services& services, const Mapping& mapping) {
  Target target = target_of(mapping, services.secrets);
  const std::shared_ptr<const EffectiveMap> map = services.map.current();
  const Mapping* in_force = map->find(mapping.url.str());
  if (in_force == nullptr || !mapping.sha256) co_return target;
  const Target rival = target_of(*in_force, services.secrets);
  const std::string everyone;
  const Result<CacheLookup::LookupResult> held =
      co_await services.mirror.cache().look_up(rival, everyone);
  if (!held) co_return held.error();
  if (expected_hash(rival, held->known) != mapping.sha256) target.key = detached_key(target.key);
  co_return target;
}

Task<Result<Response>> fetch_snapshot(const Services& services, const Subject& subject,
                                      bool only_stored) {
  const Result<Mapping> snapshot = co_await with_commit(services, subject.mapping);
  if (!snapshot) co_return snapshot.error();
  if (only_stored) {
    const Result<bool> is_stored = co_await services.disk.run(has_snapshot, services, *snapshot);
    if (!is_stored) co_return is_stored.error();
    if (!*is_stored) co_return not_stored();
    co_return json_response({{"commit", snapshot->snapshot->commit}, {"fetched", false}});
  }
  const Result<Json> stored = co_await store_snapshot(services, *snapshot);
  if (subject.is_by_id)
    services.additions.set_failure(snapshot->url.str(), stored ? "" : stored.error().message());
  if (!stored) co_return as_rejection(stored.error());
  co_return json_response(*stored);
}

// Blocks.
Error rejection_of(Store& store, const Target& target, Error error) {
  const Result<std::optional<Version>> stored =
      store.catalog().read(versions::likeliest, target.key);
  if (stored && *stored && (*stored)->visibility == Visibility::accepted &&
      may_need_credentials(error))
    error.cause = "it is private, and is stored only for jobs with its login: " + error.cause;
  return as_rejection(error);
}

Task<Result<Response>> fetch(const Call& call) {
  const Services& services = call.services;
  const Result<Subject> subject = co_await read_subject(call);
  const Result<bool> only_stored = subject ? call.flag("stored") : subject.error();
  if (!only_stored) co_return only_stored.error();
  if (subject->mapping.snapshot)
    co_return co_await fetch_snapshot(services, *subject, *only_stored);
  const Result<bool> checks = call.flag("check");
  if (!checks) co_return checks.error();
  if (*checks) {
    const Result<void> checked = co_await check_sources(services, subject->mapping);
    if (!checked) co_return as_rejection(checked.error());
  }
  const Result<void> has_body =
      co_await services.disk.run(store_body_of, services.store, subject->mapping);
  if (!has_body) co_return as_rejection(has_body.error());
  const Result<Target> target = co_await target_for(services, subject->mapping);
  if (!target) co_return target.error();
  const std::string everyone;
  const Result<CacheLookup::LookupResult> held =
      co_await services.mirror.cache().look_up(*target, everyone);
  if (!held) co_return held.error();
  if (*only_stored && !held->has_copy()) co_return not_stored();

  const std::string key = services.secrets.redact(subject->mapping.url.str());
  const Result<Entry> entry = co_await services.mirror.cache().ensure(*target);
  if (subject->is_by_id) services.additions.set_failure(key, entry ? "" : entry.error().message());
  if (!entry)
    co_return co_await services.disk.run(rejection_of, services.store, *target, entry.error());
  Json answer = file_json(services.secrets, subject->mapping.url, entry->version);
  answer["fetched"] = !held->has_copy();
  co_return json_response(answer);
}

Task<Result<Response>> sample(const Call& call) {
  const Result<Mapping> mapping = co_await read_mapping(call);
  const Result<bool> is_quick = mapping ? call.flag("quick") : mapping.error();
  if (!is_quick) co_return is_quick.error();
  const Sampling sampling{.url = mapping->url, .sha256 = mapping->sha256, .retries = !*is_quick};
  const Result<Version> version = co_await take_sample(call.services, sampling);
  if (!version) co_return as_rejection(version.error());
  co_return json_response(file_json(call.services.secrets, mapping->url, *version));
}

// The commits that the query asks for. `tip` is the ref that the URL names.
Task<Result<std::vector<std::string>>> commits_for(const Call& call, const GitHubFile& file,
                                                   const GitRef* tip) {
  std::vector<std::string> commits;
  if (const std::string named = lower(call.parameter("commit")); !named.empty()) {
    if (!is_commit(named)) {
      co_return Error{Errc::invalid, "this is not a whole commit id", "give its 40 hex digits"};
    }
    commits.push_back(named);
    co_return commits;
  }
  const std::string back = call.parameter("back");
  const std::uint64_t steps = back.empty() ? 0 : parse_number(back).value_or(open_end);
  if (steps > max_steps_back)
    co_return Error{Errc::invalid, "back is not a count", "give 0 to 100000"};
  if (tip == nullptr) co_return commits;
  commits.push_back(tip->commit);
  if (steps == 0) co_return commits;
  co_return co_await ancestors_at(call.services.upstream_config, file.repository(), tip->commit,
                                  steps);
}

Task<Result<Response>> list_commits(const Call& call) {
  const Result<Url> url = call.url();
  if (!url) co_return url.error();
  const std::optional<GitHubFile> file = GitHubFile::parse(*url);
  if (!file) {
    co_return Error{Errc::invalid, quoted_url(url->str()) + " is not a file in a GitHub repository",
                    "give a URL such as https://github.com/OWNER/REPO/raw/BRANCH/PATH"};
  }
  if (call.services.settings.offline) co_return as_rejection(offline_error());
  const std::vector<std::string> prefixes = file->ref_prefixes();
  Result<std::vector<GitRef>> refs =
      co_await list_refs(call.services.upstream_config, file->repository(), prefixes);
  if (!refs && call.parameter("commit").empty()) co_return as_rejection(refs.error());
  if (!refs) refs = std::vector<GitRef>();

  // A branch that is gone has most often been renamed to the default one.
  const GitRef* ref = file->ref_among(*refs);
  const auto head = std::ranges::find(*refs, "HEAD", &GitRef::name);
  const GitRef* tip = ref != nullptr || head == refs->end() ? ref : &*head;
  const Result<std::vector<std::string>> commits = co_await commits_for(call, *file, tip);
  if (!commits)
    co_return commits.error().code == Errc::invalid ? commits.error()
                                                    : as_rejection(commits.error());
  Json items = Json::array();
  for (const std::string& commit : *commits) {
    const Result<Url> pinned = file->at_commit(commit, ref);
    if (!pinned) co_return pinned.error();
    items.push_back({{"commit", commit}, {"url", pinned->str()}});
  }
  co_return page_response(std::move(items), "");
}

}  // namespace

Routes fetch_routes() {
  return {{"POST", "/fetches", fetch, Sharing::reads},
          {"POST", "/samples", sample},
          {"GET", "/commits", list_commits}};
}

}  // namespace mm::api
