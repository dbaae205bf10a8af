#include "server/routes/driver/branch.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <optional>

#include "server/routes/driver/document.h"
#include "server/upstream/source.h"

namespace mm::driver {
namespace {

// A labelled job resolves a branch only once, so it can wait nearly as long as clients do.
constexpr Duration timeout_for_labelled_job = 8s;
// `run` waits until the fill gives up by itself.
constexpr Duration timeout_for_run = 24h;

struct Resolution {
  std::string commit;
  bool is_stale = false;
  bool is_private = false;
};

Task<Result<Resolution>> ask_for_commit(const Services& services, const Request& request,
                                        const RepositoryProtocol& protocol, const Target& target) {
  std::optional<std::string> known;
  const BodyFilter unless_known = [&](std::string_view digest) {
    known = services.revisions.commit_described_by(digest);
    return !known;
  };
  const Result<StoredDocument> document =
      co_await read_document(services, request, target, unless_known);
  if (!document) co_return document.error();
  Result<std::string> commit = known.value_or("");
  if (!known)
    commit = co_await services.disk.run(&RepositoryProtocol::commit_in, protocol, document->body);
  if (!commit) co_return commit.error();
  if (!known && document->sha256)
    services.revisions.note_description(document->sha256->hex(), *commit);
  co_return Resolution{*commit, document->outcome == Outcome::stale,
                       document->fields.lists("Cache-Control", "private")};
}

// Files have a quota of their own, and a file's response names its commit too.
Task<std::string> ask_file_for_commit(const Services& services, const Request& request,
                                      const Resource& file) {
  const Source source{.url = file.url(), .credentials = credentials_in(request.headers)};
  const Headers no_fields;
  Fetch fetch(services.upstream_config);
  const Result<UpstreamResponse> answer =
      co_await fetch.open(source, Method::head, no_fields, Fetch::Until::announced);
  co_return answer ? file.protocol->commit_of(*answer) : "";
}

// Some substitute upstreams serve only files, and some tokens may read nothing else.
bool may_have_only_files(const RepositoryProtocol& protocol, const Error& error) {
  return error.code == Errc::upstream_refused && !protocol.is_own_error(error);
}

Task<> report_no_commit(const Services& services, const Resource& branch, const Error& error) {
  const std::string name = branch.name();
  if (!services.revisions.is_newly_unresolved(name)) co_return;
  const std::string detail = fmt::format(
      "{} answered {} when asked for its commit, so its files may be of several commits",
      branch.protocol->names().title, error.upstream_status);
  if (services.job_log != nullptr) {
    services.job_log->note({.kind = Problem::Kind::no_commit,
                            .url = name,
                            .cause = detail,
                            .remedy = "ask for a commit, or pin each file",
                            .is_final = true});
  } else {
    spdlog::warn("{}: {}", name, detail);
  }
  co_await services.disk.run(&Store::note_event, services.store, EventKind::no_commit, name,
                             detail);
}

Problem stale_commit(const Resource& branch, const std::string& commit) {
  return {.kind = Problem::Kind::stale,
          .url = branch.name(),
          .cause = fmt::format("{} did not confirm it, so the job got the last known commit, {}",
                               branch.protocol->names().title, commit),
          .remedy = "pin it, if the job must not depend on what is stored",
          .is_final = true};
}

}  // namespace

Task<Result<std::string>> resolve_branch(const Services& services, const RequestContext& context,
                                         const Resource& resource, Target description) {
  const Settings& settings = services.settings;
  Revisions& revisions = services.revisions;
  const std::string name = resource.name();
  const bool is_held = revisions.holds(context.job);
  std::string private_name;  // Anyone can use a label, so a private commit is held for one caller.
  if (is_held) {
    if (auto held = revisions.commit_of(context.job, name, now())) co_return *held;
    const std::string caller =
        services.secrets.auth_scope_of(credentials_in(context.request.headers));
    private_name = fmt::format("{} {} {}", name, caller, context.request.peer.name);
    if (auto held = revisions.commit_of(context.job, private_name, now())) co_return *held;
    description.timeout = settings.role == Role::job ? timeout_for_run : timeout_for_labelled_job;
  }
  if (settings.is_recording) description.ttl = 0s;

  Result<Resolution> found =
      co_await ask_for_commit(services, context.request, *resource.protocol, description);
  if (!found && found.error().code == Errc::rate_limited && resource.kind == Resource::Kind::file) {
    const std::string commit = co_await ask_file_for_commit(services, context.request, resource);
    if (!commit.empty()) found = Resolution{.commit = commit, .is_private = true};
  }
  if (!found && !may_have_only_files(*resource.protocol, found.error())) co_return found.error();
  if (!found) {
    // Without a revision, the path may be another call of the API that looks like a repository.
    if (!resource.revision.empty()) co_await report_no_commit(services, resource, found.error());
    co_return std::string();
  }
  if (found->is_stale && settings.is_recording) {
    co_return Error{
        Errc::upstream_failed,
        fmt::format("{} does not say where {} is now", resource.protocol->names().title, name),
        "record again when it can be reached"};
  }
  if (found->is_stale && services.job_log != nullptr && !settings.offline) {
    services.job_log->note(stale_commit(resource, found->commit));
  }
  if (!is_held) co_return found->commit;
  const bool is_for_caller = found->is_private && settings.role != Role::job;
  co_return revisions.hold(context.job, is_for_caller ? private_name : name, found->commit, now());
}

}  // namespace mm::driver
