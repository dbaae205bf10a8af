#include "server/mirror/mirror.h"

#include <boost/algorithm/string/replace.hpp>

#include "server/mirror/check/whole_file.h"
#include "server/mirror/map/live_map.h"
#include "server/mirror/serve/refetch.h"
#include "server/mirror/serve/reply.h"
#include "server/mirror/serve/resume_guard.h"
#include "server/policy/credentials.h"
#include "server/policy/variance.h"
#include "server/store/versions.h"

namespace mm {

namespace {

// The key as the client asked for it: with the branch, not the commit that it resolved to.
std::string branch_resource(const RequestContext::Revision& revision, const Target& target) {
  return boost::replace_first_copy(target.key, revision.commit, revision.name);
}

bool may_be_resume(const Request& request, const OpenEntry* open_entry) {
  const std::optional<RangeSpec> range = RangeSpec::parse(range_in(request.headers));
  if (!range || range->first.value_or(0) == 0) return false;
  return open_entry == nullptr ||
         runs_on(range_form(request.headers, open_entry->entry.version.size));
}

}  // namespace

Task<Result<void>> Mirror::serve(RequestContext& context, const Target& target) {
  const Time time = wall_time();
  if (target.is_frozen() && !target.mapping->headers.empty())
    context.locked_fields = &target.mapping->headers;
  std::shared_ptr<const OpenEntry> open_entry =
      parts_.memory_cache.find_for_hit(target.key, target.scope);
  if (open_entry && !is_plain_hit(context, target, *open_entry, time)) open_entry.reset();
  if (open_entry) context.outcome = Outcome::hit;
  if (map_.has_policy() && policy_.covers(target.url)) {
    Result<std::shared_ptr<const OpenEntry>> checked =
        co_await checked_file(context, target, open_entry);
    if (!checked) co_return checked.error();
    open_entry = std::move(*checked);
  }

  const std::string branch = context.snapshot ? branch_resource(*context.snapshot, target) : "";
  std::optional<GuardedResponse> guarded;
  if (!target.trusts_ranges && !verifies_for_itself(context.request.headers)) {
    // Ignore the label under `run`: a later run with another label may resume the download.
    guarded.emplace(parts_.fills.resume_guard(), context, branch.empty() ? target.key : branch,
                    parts_.settings.role == Role::job ? std::string_view() : context.job);
    if (may_be_resume(context.request, open_entry.get()))
      guarded->set_history(co_await history_of(target.key));
  }

  if (open_entry) {
    if (context.outcome == Outcome::hit) parts_.memory_cache.note_hit(*open_entry, time);
    Result<void> sent = co_await send_stored(context, *open_entry);
    if (!has_met_damage(context, *open_entry)) co_return sent;
    const Headers anonymous;
    co_return co_await finish_from_new_copy(cache_, context, target, *open_entry, anonymous);
  }
  // On the heap, to keep the frame of a hit small.
  const auto handler = std::make_unique<MissHandler>(parts_, context, target);
  co_return co_await handler->run();
}

Task<Result<std::shared_ptr<const OpenEntry>>> Mirror::checked_file(
    RequestContext& context, const Target& target, std::shared_ptr<const OpenEntry> hit) {
  std::shared_ptr<const OpenEntry> file = std::move(hit);
  if (!file || context.request.is_head()) {
    const Result<void> allowed = co_await policy_.check_source(context, target);
    if (!allowed) co_return allowed.error();
    if (context.request.is_head()) co_return file;
    const Result<WholeFile> whole = co_await store_whole_file(parts_, context, target, true);
    if (!whole) co_return whole.error();
    file = whole->stored;
    context.outcome = whole->outcome;
  }
  const Result<void> passed = co_await policy_.check_file(context, target, *file);
  if (!passed) co_return passed.error();
  co_return file;
}

bool Mirror::is_plain_hit(const RequestContext& context, const Target& target,
                          const OpenEntry& open_entry, Time now) const {
  const Entry& entry = open_entry.entry;
  if (!is_usable(target, entry.version, open_entry.record->learned) ||
      !cache_.is_fresh(entry, target.ttl, now))
    return false;
  if (entry.is_in_set && job_versions_.covers(context) && can_change(target)) return false;
  if (target.needs_credentials) return false;
  const Headers& kept = entry.version.description.headers;
  if (!kept.has("Vary")) return true;
  const Request& request = context.request;
  const std::vector<Headers> offers = offers_for(request.headers, request.peer.remote.address,
                                                 target.url, parts_.settings.upstream);
  return !varies_on(kept, withheld_fields(offers, {})) &&
         (target.is_frozen() || !is_other_variant(kept, request.headers));
}

Task<std::vector<Delivery>> Mirror::history_of(const std::string& key) {
  const std::vector<Entry> versions = co_await cache_.history_of(key);
  // Clients may have been getting the older versions until the newest was fetched.
  Time newest;
  for (const Entry& entry : versions) newest = std::max(newest, entry.version.fetched_at);
  std::vector<Delivery> history;
  history.reserve(versions.size());
  for (const Entry& entry : versions) {
    const Version& version = entry.version;
    history.push_back({.content = ContentId::of_file(version.sha256, version.description.etag),
                       .whole_size = version.size,
                       .time = std::max(entry.checked_at, newest)});
  }
  co_return history;
}

Task<Result<bool>> Mirror::serve_public_blob(RequestContext& context, const Sha256& sha256) {
  Result<std::shared_ptr<const OpenEntry>> open_entry =
      parts_.memory_cache.find_for_hit(blob_key(sha256));
  if (!*open_entry)
    open_entry = co_await parts_.disk.run(&MemoryCache::load_blob, parts_.memory_cache, sha256);
  if (open_entry && !*open_entry) {
    co_await parts_.fills.settled(now() + 5s);
    open_entry = co_await parts_.disk.run(&MemoryCache::load_blob, parts_.memory_cache, sha256);
  }
  if (!open_entry) co_return open_entry.error();
  if (!*open_entry) co_return false;
  if (map_.has_policy() && !context.request.is_head()) {
    const Result<void> passed = co_await policy_.check_blob(context, **open_entry);
    if (!passed) co_return passed.error();
  }

  context.outcome = Outcome::hit;
  parts_.memory_cache.note_hit(**open_entry, wall_time());
  const Result<void> sent = co_await send_stored(context, **open_entry);
  if (!sent) co_return sent.error();
  co_return true;
}

Task<std::optional<Mirror::Grant>> Mirror::grant_of(const RequestContext& context,
                                                    const Sha256& sha256) {
  const Request& request = context.request;
  const std::vector<Headers> offers = credentials_for(request.headers, request.peer.remote.address,
                                                      nullptr, parts_.settings.upstream);
  for (const Headers& credentials : offers) {
    const std::string auth_scope = parts_.secrets.auth_scope_of(credentials);
    const auto find = [&] { return store_.catalog().read(versions::granted, sha256, auth_scope); };
    const Result<std::optional<std::string>> found = co_await parts_.disk.run(std::ref(find));
    const std::string key = found ? found->value_or("") : "";
    // A key with a redacted secret cannot be used as a URL.
    const Result<Url> url = Url::parse(key);
    if (url && !has_secret_query(key)) co_return Grant{*url, auth_scope};
  }
  co_return std::nullopt;
}

}  // namespace mm
