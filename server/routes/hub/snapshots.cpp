#include "server/routes/hub/snapshots.h"

#include <set>
#include "common/wakeup.h"
#include "common/workers.h"
#include "config/snapshot.h"
#include "server/mirror/mirror.h"
#include "server/policy/credentials.h"
#include "server/routes/hub/document.h"
#include "server/routes/hub/listing.h"

namespace mm::hub {
namespace {

constexpr int parallel_files = 4;

Task<Result<Document>> read_listing(const Services& services, const HubPath& path) {
  const Url url = path.url();
  const Request request{.headers = own_credentials(url, services.settings.upstream)};
  Target target = target_of(url, Routing(), services.secrets);
  if (target.ttl != forever) target.ttl = 0s;
  co_return co_await read_document(services, request, target);
}

Task<Result<std::vector<std::string>>> list_files(const Services& services, HubPath page) {
  std::vector<std::string> files;
  for (int count = 0; count < max_pages; ++count) {
    const Result<Document> listing = co_await read_listing(services, page);
    if (!listing) co_return listing.error();
    const Result<std::vector<std::string>> more =
        co_await services.disk.run(files_in, listing->body);
    if (!more) co_return more.error();
    files.insert(files.end(), more->begin(), more->end());

    const std::optional<std::string> query = next_page(listing->fields);
    if (!query) co_return files;
    const Result<Url> next = page.url().resolve(*query);
    const std::optional<HubPath> next_path = next ? HubPath::of(*next) : std::nullopt;
    if (!next_path) break;
    page = *next_path;
  }
  co_return Error{Errc::protocol, "the Hub's list of files does not end", "map single files"};
}

// A recorded snapshot names each of its files, so plain names are looked up and not matched.
std::vector<std::string> included_files(const Mapping& snapshot, std::vector<std::string> files) {
  const std::vector<std::string>& include = snapshot.snapshot->include;
  if (include.empty()) return files;
  const std::set<std::string_view> names(include.begin(), include.end());
  Mapping by_glob = snapshot;
  std::vector<std::string>& globs = by_glob.snapshot->include;
  std::erase_if(globs, [](const std::string& glob) {
    return glob.find_first_of("*?[\\") == std::string::npos && !glob.ends_with('/');
  });
  std::erase_if(files, [&](const std::string& file) {
    return !names.contains(file) && (globs.empty() || !includes(by_glob, file));
  });
  return files;
}

// Files that a few tasks on one thread work through.
struct Batch {
  std::vector<Url> waiting;
  std::vector<Entry> stored;
  std::optional<Error> failure;
  int tasks = parallel_files;
  Wakeup task_ended;
};

Task<> work_through(const Services& services, std::shared_ptr<Batch> batch) {
  while (!batch->waiting.empty() && !batch->failure) {
    const Url url = std::move(batch->waiting.back());
    batch->waiting.pop_back();
    const Target target = target_of(url, Routing(), services.secrets);
    const Result<Entry> entry = co_await services.mirror.stock().ensure(target);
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
  const HubPath revision = *HubPath::of(snapshot.url);
  const Result<Document> description = co_await read_listing(services, revision);
  if (!description) co_return description.error();
  if (description->outcome == Outcome::stale && !services.settings.offline) {
    co_return Error{Errc::upstream_failed, "the Hub does not say where " + revision.name() + " is",
                    "try again later, or give the commit"};
  }
  const Result<std::string> commit = co_await services.disk.run(commit_in, description->body);
  if (!commit) co_return commit.error();
  Mapping pinned = snapshot_of(revision, *commit);
  pinned.snapshot->include = snapshot.snapshot->include;
  pinned.note = snapshot.note;
  co_return pinned;
}

Task<Result<std::vector<Entry>>> fetch_snapshot(const Services& services, const Mapping& snapshot) {
  const HubPath revision = HubPath::of(snapshot.url)->at(snapshot.snapshot->commit);
  const Result<Document> description = co_await read_listing(services, revision);
  if (!description) co_return description.error();
  const HubPath tree = revision.tree();
  const Result<std::vector<std::string>> files = co_await list_files(services, tree);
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

}  // namespace mm::hub
