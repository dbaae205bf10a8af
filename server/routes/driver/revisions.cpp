#include "server/routes/driver/revisions.h"

namespace mm::driver {
namespace {

// Otherwise jobs that share a label would never see a new commit.
constexpr Duration longest_job = 6h;
constexpr std::size_t most_names = 10'000;
constexpr std::size_t most_listings = 8;

std::optional<std::string> value_in(const TextMap<std::string>& map, std::string_view key) {
  const auto found = map.find(key);
  return found == map.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

std::optional<std::string> Revisions::commit_of(std::string_view job, std::string_view name,
                                                Instant time) {
  const std::scoped_lock lock(mutex_);
  return value_in(jobs_.of(job, time, longest_job), name);
}

std::string Revisions::hold(std::string_view job, const std::string& name,
                            const std::string& commit, Instant time) {
  const std::scoped_lock lock(mutex_);
  return jobs_.of(job, time, longest_job).try_emplace(name, commit).first->second;
}

void Revisions::release(std::string_view job, const std::string& name, Instant time) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(jobs_.of(job, time, longest_job),
                [&](const auto& held) { return cut(held.first, ' ').first == name; });
}

std::optional<std::string> Revisions::commit_described_by(std::string_view digest) {
  const std::scoped_lock lock(mutex_);
  return value_in(described_, digest);
}

void Revisions::note_description(const std::string& digest, const std::string& commit) {
  const std::scoped_lock lock(mutex_);
  if (described_.size() >= most_names) described_.clear();
  described_.emplace(digest, commit);
}

std::shared_ptr<const FileListing> Revisions::listing_at(std::string_view url) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [known, listing] : listings_) {
    if (known == url) return listing;
  }
  return nullptr;
}

void Revisions::note_listing(std::string url, std::shared_ptr<const FileListing> listing) {
  const std::scoped_lock lock(mutex_);
  listings_.emplace_front(std::move(url), std::move(listing));
  if (listings_.size() > most_listings) listings_.pop_back();
}

bool Revisions::is_newly_unresolved(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (unresolved_.size() >= most_names) unresolved_.clear();
  return unresolved_.insert(name).second;
}

}  // namespace mm::driver
