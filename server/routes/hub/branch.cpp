#include "server/routes/hub/branch.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <optional>

#include "common/workers.h"
#include "server/routes/hub/document.h"
#include "server/routes/hub/listing.h"
#include "server/routes/hub/revisions.h"
#include "server/routes/job_log.h"
#include "server/store/store.h"

namespace mm::hub {
namespace {

// A labelled job asks once, so it can wait for nearly as long as the Hub's client does.
constexpr Duration patience_for_labelled_job = 8s;
// `run` waits until the fill gives up by itself.
constexpr Duration patience_for_run = 24h;

struct Resolution {
  std::string commit;
  bool is_stale = false;
  bool is_private = false;
};

Task<Result<Resolution>> ask_for_commit(const Services& services, const Request& request,
                                        const Target& target) {
  std::optional<std::string> known;
  const BodyFilter unless_known = [&](std::string_view digest) {
    known = services.revisions.commit_described_by(digest);
    return !known;
  };
  const Result<Document> document = co_await read_document(services, request, target, unless_known);
  if (!document) co_return document.error();
  Result<std::string> commit = known.value_or("");
  if (!known) commit = co_await services.disk.run(commit_in, document->body);
  if (!commit) co_return commit.error();
  if (!known && document->sha256)
    services.revisions.note_description(document->sha256->hex(), *commit);
  co_return Resolution{*commit, document->outcome == Outcome::stale,
                       document->fields.lists("Cache-Control", "private")};
}

// Some stand-ins for the Hub have only its files, and some tokens may read nothing else.
bool may_have_only_files(const Error& error) {
  return error.code == Errc::upstream_refused && !error.headers.has("X-Error-Code");
}

Task<> report_no_commit(const Services& services, const std::string& name, const Error& error) {
  if (!services.revisions.is_newly_unresolved(name)) co_return;
  const std::string detail = fmt::format(
      "the Hub answered {} when asked for its commit, so its files may be of several commits",
      error.upstream_status);
  if (services.job_log != nullptr) {
    services.job_log->note({.kind = Problem::Kind::no_commit,
                            .url = name,
                            .cause = detail,
                            .remedy = "ask for a commit, or pin each file",
                            .is_final = true});
  } else {
    spdlog::warn("{}: {}", name, detail);
  }
  const std::string kind = "no_commit";
  co_await services.disk.run(&Store::note_event, services.store, kind, name, detail);
}

Problem stale_commit(const std::string& name, const std::string& commit) {
  return {.kind = Problem::Kind::stale,
          .url = name,
          .cause = "the Hub did not confirm it, so the job got the last known commit, " + commit,
          .remedy = "pin it, if the job must not depend on what is stored",
          .is_final = true};
}

}  // namespace

Task<Result<std::string>> resolve_branch(const Services& services, const Visit& visit,
                                         const HubPath& path, Target description) {
  const Settings& settings = services.settings;
  Revisions& revisions = services.revisions;
  const std::string name = path.name();
  const bool is_held = revisions.holds(visit.job);
  std::string private_name;  // Anyone can use a label, so a private commit is held for one caller.
  if (is_held) {
    if (auto held = revisions.commit_of(visit.job, name, now())) co_return *held;
    const std::string caller = services.secrets.audience_of(credentials_in(visit.request.headers));
    private_name = fmt::format("{} {} {}", name, caller, visit.request.peer.name);
    if (auto held = revisions.commit_of(visit.job, private_name, now())) co_return *held;
    description.patience =
        settings.role == Role::job ? patience_for_run : patience_for_labelled_job;
  }
  if (settings.is_recording) description.ttl = 0s;

  const Result<Resolution> found = co_await ask_for_commit(services, visit.request, description);
  if (!found && !may_have_only_files(found.error())) co_return found.error();
  if (!found) {
    // Without a revision, the path may be another call of the API that looks like a repository.
    if (!path.revision.empty()) co_await report_no_commit(services, name, found.error());
    co_return std::string();
  }
  if (found->is_stale && settings.is_recording) {
    co_return Error{Errc::upstream_failed,
                    fmt::format("the Hub does not say where {} is now", name),
                    "record again when the Hub can be reached"};
  }
  if (found->is_stale && services.job_log != nullptr && !settings.offline) {
    services.job_log->note(stale_commit(name, found->commit));
  }
  if (!is_held) co_return found->commit;
  const bool is_for_caller = found->is_private && settings.role != Role::job;
  co_return revisions.hold(visit.job, is_for_caller ? private_name : name, found->commit, now());
}

}  // namespace mm::hub
