#include "server/routes/api/locked_snapshots.h"

#include <fmt/format.h>

#include "server/policy/credentials.h"
#include "server/protocols/adapters.h"
#include "server/protocols/git/git.h"
#include "server/routes/driver/document.h"
#include "server/routes/driver/listings.h"

namespace mm::api {
namespace {

std::string glob_for(std::string_view name) {
  std::string glob;
  for (const char c : name)
    glob.append(c == '*' || c == '?' || c == '[' || c == '\\' ? "\\" : "") += c;
  return glob;
}

}  // namespace

void LockedSnapshots::add_commit(const traffic::Item& item) {
  const std::size_t gap = item.key.rfind(' ');
  commits_.emplace(item.key.substr(0, gap), item.key.substr(gap + 1));
}

void LockedSnapshots::add_clone(std::string_view repository) {
  if (const std::optional<Resource> branch = git::hub_branch_of(repository))
    cloned_.emplace(cut(branch->name(), '@').first);
}

bool LockedSnapshots::take(const traffic::Item& item, const Url& url) {
  const std::optional<Resource> path = resource_of(url);
  if (!path || item.kind != traffic::Kind::mirrored) return false;
  if (path->kind != Resource::Kind::file) return true;
  if (!path->is_at_commit()) return false;
  files_[path->revision].insert(glob_for(path->path()));
  return !item.sha256;
}

Task<> LockedSnapshots::store_listings(const Services& services) const {
  constexpr int most_pages = 10;
  for (const auto& [name, commit] : commits_) {
    const Resource revision = parse_revision_name(name).value().at(commit);
    const Url url = revision.url();
    const Request request{.headers = own_credentials(url, services.settings.upstream)};
    const Target description = target_of(url, Routing(), services.secrets);
    co_await driver::read_document(services, request, description, driver::no_body());
    co_await driver::read_listing(services, request, revision, driver::Reach::upstream, most_pages);
  }
}

Json LockedSnapshots::json() const {
  std::set<std::string> under_branches;
  for (const auto& [name, commit] : commits_) {
    if (!name.ends_with(commit))
      under_branches.insert(fmt::format("{}@{}", cut(name, '@').first, commit));
  }
  Json snapshots = Json::object();
  for (const auto& [name, commit] : commits_) {
    if (under_branches.contains(name)) continue;
    snapshots[name] = {{"commit", commit}};
    // A clone has its files in a pack. Every Hub repository has this one, and none would mean all.
    if (cloned_.contains(cut(name, '@').first))
      snapshots[name]["include"] = Json::array({".gitattributes"});
    if (files_.contains(commit)) snapshots[name]["include"] = files_.at(commit);
  }
  return snapshots;
}

}  // namespace mm::api
