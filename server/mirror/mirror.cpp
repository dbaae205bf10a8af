#include "server/mirror/mirror.h"

#include <boost/algorithm/string/replace.hpp>

#include "server/mirror/refetch.h"
#include "server/mirror/reply.h"
#include "server/mirror/resume_guard.h"
#include "server/policy/credentials.h"
#include "server/policy/variance.h"
#include "server/store/versions.h"

namespace mm {

namespace {

// What the client asked for: a branch, and not the commit that has answered for it.
std::string branch_resource(const Visit::Revision& revision, const Target& target) {
  return boost::replace_first_copy(target.key, revision.commit, revision.name);
}

bool may_be_resume(const Request& request, const Ready* ready) {
  const std::optional<RangeSpec> range = RangeSpec::parse(request.headers.get("Range"));
  if (!range || range->first.value_or(0) == 0) return false;
  return ready == nullptr || runs_on(range_form(request.headers, ready->entry.version.size));
}

}  // namespace

Task<Result<void>> Mirror::serve(Visit& visit, const Target& target) {
  const Time time = wall_time();
  std::shared_ptr<const Ready> ready = shelf_.find_for_hit(target.key, target.scope);
  if (ready && !is_plain_hit(visit, target, *ready, time)) ready.reset();

  const std::string branch = visit.snapshot ? branch_resource(*visit.snapshot, target) : "";
  std::optional<GuardedResponse> guarded;
  if (!verifies_for_itself(visit.request.headers)) {
    // Each `run` may have another label, and still be the one to resume.
    guarded.emplace(fills_.resume_guard(), visit, branch.empty() ? target.key : branch,
                    settings_.role == Role::job ? std::string_view() : visit.job);
    if (may_be_resume(visit.request, ready.get()))
      guarded->set_history(co_await history_of(target.key));
  }

  if (ready) {
    visit.outcome = Outcome::hit;
    shelf_.note_hit(*ready, time);
    Result<void> sent = co_await send_stored(visit, *ready);
    if (!has_met_damage(visit, *ready)) co_return sent;
    const Headers anonymous;
    const std::string everyone;
    co_return co_await finish_from_new_copy(stock_, visit, target, *ready, anonymous, everyone);
  }
  // On the heap, to keep the frame of a hit small.
  const auto errand = std::make_unique<Errand>(context_, visit, target);
  co_return co_await errand->run();
}

bool Mirror::is_plain_hit(const Visit& visit, const Target& target, const Ready& ready,
                          Time now) const {
  const Entry& entry = ready.entry;
  if (!is_usable(target, entry.version, ready.learned) || !stock_.is_fresh(entry, target.ttl, now))
    return false;
  if (entry.is_in_set && job_versions_.covers(visit) && can_change(target)) return false;
  return !varies_by_caller(entry.version.description.headers) ||
         credentials_for(visit.request.headers, visit.request.peer.remote.address, &target.url,
                         settings_.upstream)
             .empty();
}

Task<std::vector<Delivery>> Mirror::history_of(const std::string& key) {
  const std::vector<Entry> versions = co_await stock_.history_of(key);
  // Clients have been getting the older versions until the newest came.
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

Task<Result<bool>> Mirror::serve_public_blob(Visit& visit, const Sha256& sha256) {
  Result<std::shared_ptr<const Ready>> ready = shelf_.find_for_hit(blob_key(sha256));
  if (!*ready) ready = co_await disk_.run(&Shelf::load_blob, shelf_, sha256);
  if (ready && !*ready) {
    co_await fills_.settled(now() + 5s);
    ready = co_await disk_.run(&Shelf::load_blob, shelf_, sha256);
  }
  if (!ready) co_return ready.error();
  if (!*ready) co_return false;

  visit.outcome = Outcome::hit;
  shelf_.note_hit(**ready, wall_time());
  const Result<void> sent = co_await send_stored(visit, **ready);
  if (!sent) co_return sent.error();
  co_return true;
}

Task<std::optional<Mirror::Grant>> Mirror::grant_of(const Visit& visit, const Sha256& sha256) {
  const Request& request = visit.request;
  const std::vector<Headers> offers =
      credentials_for(request.headers, request.peer.remote.address, nullptr, settings_.upstream);
  for (const Headers& credentials : offers) {
    const std::string audience = secrets_.audience_of(credentials);
    const auto find = [&] { return store_.catalog().read(versions::granted, sha256, audience); };
    const Result<std::optional<std::string>> found = co_await disk_.run(std::ref(find));
    const std::string key = found ? found->value_or("") : "";
    // A key with a concealed secret leads nowhere.
    const Result<Url> url = Url::parse(key);
    if (url && !has_secret_query(key)) co_return Grant{*url, audience};
  }
  co_return std::nullopt;
}

}  // namespace mm
