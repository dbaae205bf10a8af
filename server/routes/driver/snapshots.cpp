#include "server/routes/driver/snapshots.h"

#include "common/async_event.h"
#include "config/snapshot.h"
#include "server/policy/credentials.h"
#include "server/protocols/adapters.h"
#include "server/routes/driver/document.h"
#include "server/routes/driver/listings.h"

namespace mm::driver {
namespace {

constexpr int parallel_files = 4;

Request as_operator(const Services& services, const Mapping& snapshot) {
  return {.headers = own_credentials(snapshot.url, services.settings.upstream)};
}

Task<Result<StoredDocument>> read_description(const Services& services, const Request& request,
                                              const Resource& revision) {
  const Url url = revision.url();
  Target target = target_of(url, Routing(), services.secrets);
  if (target.ttl != forever) target.ttl = 0s;
  co_return co_await read_document(services, request, target, any_body());
}

std::vector<std::string> included_files(const Mapping& snapshot, const FileListing& listing) {
  std::vector<std::string> files;
  for (const auto& [path, entry] : listing) {
    if (entry.is_file) files.push_back(path);
  }
  return included_among(snapshot, std::move(files));
}

// Files that a few tasks on one thread work through.
struct Batch {
  std::vector<Url> waiting;
  std::vector<Entry> stored;
  std::optional<Error> failure;
  int tasks = parallel_files;
  AsyncEvent task_ended;
};

Task<> work_through(const Services& services, std::shared_ptr<Batch> batch) {
  while (!batch->waiting.empty() && !batch->failure) {
    const Url url = std::move(batch->waiting.back());
    batch->waiting.pop_back();
    const Target target = target_of(url, Routing(), services.secrets);
    const Result<Entry> entry = co_await services.mirror.cache().ensure(target);
    if (entry) {
      batch->stored.push_back(*entry);
    } else {
      batch->failure = entry.error();
    }
  }
  --batch->tasks;
  batch->task_ended.notify();
}

}  // namespace

Task<Result<Mapping>> with_current_commit(const Services& services, const Mapping& snapshot) {
  const Resource revision = *resource_of(snapshot.url);
  const Request request = as_operator(services, snapshot);
  const Result<StoredDocument> description = co_await read_description(services, request, revision);
  if (!description) co_return description.error();
  if (description->outcome == Outcome::stale && !services.settings.offline) {
    co_return Error{Errc::upstream_failed,
                    fmt::format("{} does not say where {} is", revision.protocol->names().title,
                                revision.name()),
                    "try again later, or give the commit"};
  }
  const Result<std::string> commit = co_await services.disk.run(
      &RepositoryProtocol::commit_in, *revision.protocol, description->body);
  if (!commit) co_return commit.error();
  Mapping pinned = snapshot_of(revision, *commit);
  pinned.snapshot->include = snapshot.snapshot->include;
  pinned.note = snapshot.note;
  co_return pinned;
}

Task<Result<std::vector<Entry>>> fetch_snapshot(const Services& services, const Mapping& snapshot) {
  const Resource revision = resource_of(snapshot.url)->at(snapshot.snapshot->commit);
  const Request request = as_operator(services, snapshot);
  const Result<StoredDocument> description = co_await read_description(services, request, revision);
  if (!description) co_return description.error();
  const Result<FileListing> files =
      co_await read_listing(services, request, revision, Reach::upstream);
  if (!files) co_return files.error();

  const auto batch = std::make_shared<Batch>();
  const std::vector<std::string> wanted =
      co_await services.disk.run(included_files, snapshot, *files);
  for (const std::string& file : wanted) batch->waiting.push_back(revision.file(file).url());
  if (batch->waiting.empty() && !files->empty()) {
    co_return Error{Errc::unprocessable, "no file of " + name_of(snapshot) + " is included",
                    "correct the patterns"};
  }
  const Executor executor = co_await this_executor();
  for (int task = 0; task < parallel_files; ++task) spawn(executor, work_through(services, batch));
  while (batch->tasks > 0) co_await batch->task_ended.wait(batch->task_ended.epoch());
  if (batch->failure) co_return *batch->failure;
  co_return std::move(batch->stored);
}

}  // namespace mm::driver
