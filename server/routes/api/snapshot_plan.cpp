// Moving a repository's revision to another commit.

#include "config/file_pins.h"
#include "config/snapshot.h"
#include "server/protocols/adapters.h"
#include "server/protocols/git/git.h"
#include "server/protocols/git/names.h"
#include "server/routes/api/acceptance.h"
#include "server/routes/api/snapshot_changes.h"
#include "server/routes/api/snapshots.h"
#include "server/routes/api/subject.h"
#include "server/routes/driver/snapshots.h"
#include "server/store/acceptances.h"

namespace mm::api {
namespace {

// Blocks.
Result<std::string> commit_before(const Services& services, const Mapping& snapshot) {
  const std::string& key = snapshot.url.str();
  const Result<acceptances::Pins> pins =
      services.store.catalog().read(acceptances::before, key, snapshot.snapshot->commit);
  if (!pins) return pins.error();
  if (pins->contains(key)) return pins->at(key);
  return Error{Errc::unprocessable, "the commit before this one is not on record here",
               "name one with --commit"};
}

Task<Result<Mapping>> next_snapshot(const Services& services, const AcceptRequest& request) {
  const Mapping& snapshot = request.subject;
  Result<std::string> commit = request.commit;
  if (request.commit.empty() && request.undoes) {
    commit = co_await services.disk.run(commit_before, services, snapshot);
  } else if (request.commit.empty()) {
    const Result<Mapping> current = co_await driver::with_current_commit(services, snapshot);
    if (!current) co_return as_rejection(current.error());
    commit = current->snapshot->commit;
  }
  if (!commit) co_return commit.error();
  const Resource revision = *resource_of(snapshot.url);
  if (revision.is_at_commit() && revision.revision != *commit)
    co_return invalid("this snapshot is named after its commit", "add one for the other commit");
  Mapping next = snapshot;
  next.sources = snapshot_of(revision, *commit).sources;
  next.snapshot->commit = *commit;
  co_return next;
}

// Pins the same file at the next commit, unless that commit lacks it or it is pinned already.
Task<Result<void>> follow_file(const Services& services, const AcceptRequest& request,
                               const Mapping& pin, bool is_shared, AcceptPlan& plan) {
  const Url url = resource_of(pin.url)->at(plan.moves.front().pin()).url();
  if (!is_shared) plan.removed.push_back(pin);
  if (request.neighbours.contains(url.str())) co_return Result<void>();
  const Target target = target_of(url, Routing(), services.secrets);
  plan.holds.push_back(services.store.hold(target.key));
  const Result<Entry> entry = co_await services.mirror.cache().ensure(target);
  if (!entry && entry.error().upstream_status == 404) co_return Result<void>();
  if (!entry) co_return as_rejection(entry.error());

  const Version& version = entry->version;
  Mapping next = pin;
  next.url = url;
  next.sha256 = version.sha256;
  if (next.size) next.size = version.size;
  if (is_shared) next.path.clear();
  // The other sources have the old bytes.
  std::erase(next.sources, pin.url);
  if (pin.sha256 != next.sha256) next.sources.clear();
  if (!next.sources.empty()) next.sources.insert(next.sources.begin(), url);
  plan.moves.push_back({.after = std::move(next),
                        .size = version.size,
                        .is_public = version.visibility == Visibility::everyone});
  co_return Result<void>();
}

// The server never writes the map file, so its lines do not follow a snapshot of the API.
FilePins pins_to_move(const Services& services, const AcceptRequest& request) {
  const std::shared_ptr<const EffectiveMap> map = services.map.current();
  const auto is_in_file = [&](const Mapping& mapping) {
    return request.is_in_force && map->file->mappings.find(mapping.url.str()) != nullptr;
  };
  std::vector<const Mapping*> mappings;
  for (const auto& [url, mapping] : request.neighbours) {
    if (mapping->snapshot || is_in_file(*mapping) == is_in_file(request.subject))
      mappings.push_back(mapping.get());
  }
  return file_pins_of(request.subject, mappings);
}

// A clone of the repository follows the snapshot.
Dependents packs_to_move(const AcceptRequest& request, const std::string& commit) {
  const Resource revision = *resource_of(request.subject.url);
  const git::Refs before = {{"moved", {request.subject.snapshot->commit}}};
  const git::Refs after = {{"moved", {commit}}};
  return dependents_of(git::repository_of(revision), before, after, neighbours_of(request));
}

}  // namespace

Task<Result<AcceptPlan>> plan_snapshot(const Services& services, const AcceptRequest& request) {
  const Mapping& snapshot = request.subject;
  const Result<Mapping> next = co_await next_snapshot(services, request);
  if (!next) co_return next.error();
  AcceptPlan plan;
  plan.moves.push_back({.before = snapshot, .after = *next, .previous = snapshot.snapshot->commit});
  if (!request.is_dry_run) {
    const Result<Json> stored = co_await store_snapshot(services, *next);
    if (!stored) co_return as_rejection(stored.error());
    plan.details = *stored;
  }
  if (!plan.moves.front().is_change()) co_return plan;

  const Json changes = co_await changed_files(services, snapshot, *next);
  plan.details["changed_files"] = changes;
  add_to_plan(packs_to_move(request, next->snapshot->commit), request, plan);
  const FilePins pins = co_await services.disk.run(pins_to_move, services, request);
  for (const Mapping* pin : pins.mappings) {
    const Result<void> followed =
        co_await follow_file(services, request, *pin, pins.are_shared, plan);
    if (!followed) co_return followed.error();
  }
  co_return plan;
}

}  // namespace mm::api
