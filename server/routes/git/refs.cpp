#include "server/routes/git/refs.h"

#include <fmt/format.h>

#include "server/protocols/git/git.h"
#include "server/routes/driver/document.h"
#include "server/routes/driver/driver.h"
#include "server/routes/replies/replay.h"

namespace mm::git {
namespace {

constexpr std::string_view default_branch = "refs/heads/main";

Error unpinned_refs(std::string_view repository) {
  return {Errc::not_mapped, fmt::format("the URL map does not have these refs of {}", repository),
          "record the job with: modelmirror run --lock"};
}

Task<Result<Refs>> read_refs(const RoutedRequest& routed, const std::string& repository,
                             std::string_view prefix, Duration max_age) {
  const std::optional<Url> url = refs_url(repository, prefix);
  if (!url) co_return invalid("the name of a ref is too long", "use a shorter one");
  const Result<std::optional<RecordedReply>> locked = co_await locked_reply(routed, *url);
  if (!locked) co_return locked.error();
  if (const std::optional<RecordedReply>& reply = *locked) {
    Result<void> access;
    if (reply->headers.lists("Cache-Control", "private"))
      access = co_await check_access(routed, repository);
    if (!access) co_return access.error();
    if (reply->status == 200) co_return refs_in_text(reply->text.value_or(""));
    co_return Error{Errc::not_found, "the URL map says that there is no such repository",
                    "check the URL"};
  }
  const Rule* rule = routed.routing.rule;
  if (routed.mode().strict && (rule == nullptr || rule->action != Action::mirror))
    co_return unpinned_refs(repository);

  Result<Target> target = routed.target_at(*url);
  if (!target) co_return target.error();
  routed.keep_current(*target);
  target->ttl = std::max(target->ttl, max_age);
  const Request request = plain_request(routed.context.request);
  const std::shared_ptr<const OpenEntry> before = co_await routed.stored_copy(*target);
  const Result<driver::StoredDocument> document =
      co_await driver::read_document(routed.services, request, *target, driver::any_body());
  if (!document) co_return co_await routed.with_challenge(document.error(), target->key);
  // Upstream sends the whole list each time, also when the stored one is current.
  const bool is_same = before && before->entry.version.sha256 == document->sha256;
  if (document->outcome != Outcome::hit)
    routed.context.outcome =
        is_same && document->outcome != Outcome::stale ? Outcome::revalidated : document->outcome;
  Result<Refs> refs = refs_in_response(document->body);
  // Only upstream can say which branch an empty repository is to start with.
  if (refs && refs->empty() && prefix.empty()) co_return declined();
  note_use(routed, target->key, document->sha256);
  co_return refs;
}

// A clone of a Hub repository gets the commits that the Hub's own clients get.
Result<void> apply_snapshots(const RoutedRequest& routed, const Resource& branch,
                             const std::string& repository, Refs& refs) {
  driver::Revisions& revisions = routed.services.revisions;
  RequestContext& context = routed.context;
  std::map<std::string, std::string> commits = driver::pinned_commits(routed.map, branch);
  if (const auto main = refs.find(default_branch); main != refs.end())
    commits.emplace(branch.revision, main->second.id);
  if (!commits.contains(branch.revision)) return unpinned_refs(repository);
  std::string& commit = commits[branch.revision];
  if (revisions.holds(context.job))
    commit = revisions.hold(context.job, branch.name(), commit, now());
  context.snapshot = {branch.name(), commit};
  refs.try_emplace("HEAD", Ref{.target = std::string(default_branch)});
  for (const auto& [name, id] : commits) set_ref(refs, name, id);
  return {};
}

}  // namespace

Task<Result<Refs>> refs_for(const RoutedRequest& routed, const UploadRequest& request,
                            Duration max_age) {
  const std::string& repository = request.pack.repository;
  Result<Refs> refs = co_await read_refs(routed, repository, "", max_age);
  if (!refs) co_return refs;
  std::vector<std::string> prefixes;
  if (request.command == UploadRequest::Command::list_refs)
    prefixes = request.prefixes_beyond(*refs);
  for (const std::string& prefix : prefixes) {
    Result<Refs> more = co_await read_refs(routed, repository, prefix, 0s);
    if (!more && request.is_content_with_usual &&
        (more.error().code == Errc::not_mapped || more.error().code == Errc::offline))
      continue;
    if (!more) co_return more;
    // The first list may be locked, and this one not.
    std::erase_if(*more, [](const auto& item) {
      return item.first.starts_with("refs/heads/") || item.first.starts_with("refs/tags/");
    });
    refs->merge(*more);
  }
  if (const std::optional<Resource> branch = hub_branch_of(repository)) {
    const Result<void> applied = apply_snapshots(routed, *branch, repository, *refs);
    if (!applied) co_return applied.error();
  }
  co_return refs;
}

Task<Result<void>> check_access(const RoutedRequest& routed, const std::string& repository) {
  const Services& services = routed.services;
  const Url url = refs_url(repository).value_or(routed.url);
  Target proof = target_of(url, Routing(), services.secrets);
  proof.ttl = services.settings.credential_ttl;
  const Request request = plain_request(routed.context.request);
  const Result<driver::StoredDocument> read =
      co_await driver::read_document(services, request, proof, driver::no_body());
  if (read) co_return Result<void>();
  co_return co_await routed.with_challenge(read.error(), proof.key);
}

void note_use(const RoutedRequest& routed, const std::string& key,
              const std::optional<Sha256>& sha256) {
  routed.services.traffic.note_use({.job = routed.context.job, .key = key, .sha256 = sha256});
  if (routed.services.job_log != nullptr) routed.services.job_log->note_use(key);
}

Request plain_request(const Request& request) {
  return {.method = "GET", .headers = credentials_in(request.headers), .peer = request.peer};
}

}  // namespace mm::git
