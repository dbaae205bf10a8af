#include "server/protocols/redirects.h"

#include <set>

#include "common/text.h"
#include "server/protocols/adapters.h"

namespace mm {

Headers with_redirects(Headers kept, const UpstreamResponse& answer) {
  std::vector<Url> targets = redirects_in(answer.head.headers);
  targets.insert(targets.end(), answer.targets.begin(), answer.targets.end());
  if (targets.empty()) return kept;

  std::set<std::string> repositories;
  if (const std::optional<Resource> own = resource_behind(answer.asked))
    repositories.insert(own->repository);
  for (const Url& target : targets) {
    const std::optional<Resource> resource = resource_behind(target);
    if (resource && repositories.insert(resource->repository).second)
      kept.add(redirect_field, cut(resource->url().str(), '?').first);
  }
  return kept;
}

std::vector<Url> redirects_in(const Headers& kept) {
  std::vector<Url> targets;
  for (const Header& field : kept) {
    if (!iequals(field.name, redirect_field)) continue;
    if (Result<Url> target = Url::parse(field.value)) targets.push_back(std::move(*target));
  }
  return targets;
}

std::optional<Url> redirect_to_pin(const Url& url, const Headers& kept) {
  const std::vector<Url> targets = redirects_in(kept);
  return targets.empty() || resource_of(url) ? std::nullopt : std::optional(targets.back());
}

}  // namespace mm
