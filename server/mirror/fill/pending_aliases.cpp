#include "server/mirror/fill/pending_aliases.h"

#include "server/store/versions.h"

namespace mm {
namespace {

// Most aliases are never resolved, and losing one only costs a request later.
constexpr std::size_t max_aliases = 2000;

}  // namespace

bool may_read(Store& store, const FillSpec& spec, const Sha256& sha256) {
  if (spec.previous && spec.previous->sha256 == sha256) return true;
  const Result<std::optional<Version>> readable = store.find_readable(sha256, spec.entry.key);
  if (readable && *readable) return true;
  if (spec.entry.auth_scope.empty()) return false;
  const auto granted = store.catalog().read(versions::granted, sha256, spec.entry.auth_scope);
  return granted && granted->has_value();
}

void PendingAliases::note(const FillSpec& spec, const NewVersion& new_version) {
  {
    const std::scoped_lock lock(mutex_);
    if (open_.size() >= max_aliases) open_.clear();
    open_.emplace(new_version.version.sha256, PendingAlias{spec, new_version});
  }
  resolve(new_version.version.sha256);
}

void PendingAliases::resolve(const Sha256& sha256, std::string_view stored_key) {
  const std::scoped_lock lock(mutex_);
  for (auto [item, last] = open_.equal_range(sha256); item != last;) {
    const PendingAlias& alias = item->second;
    bool is_kept = alias.spec.entry.key == stored_key;
    if (!is_kept && may_read(store_, alias.spec, sha256)) {
      const Result<bool> reused = store_.reuse(alias.new_version);
      is_kept = reused && *reused;
    }
    item = is_kept ? open_.erase(item) : std::next(item);
  }
}

}  // namespace mm
