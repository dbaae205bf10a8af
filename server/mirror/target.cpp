#include "server/mirror/target.h"

#include "server/policy/site.h"

namespace mm {

Target target_of(const Url& url, const Routing& routing, const Secrets& secrets) {
  if (const Mapping* mapping = routing.mapping) {
    return {
        .url = url, .key = secrets.conceal(url.str()), .mapping = mapping, .pin = mapping->sha256};
  }
  const Rule* rule = routing.rule;
  const bool ignores_some = rule != nullptr && !rule->ignore_query.empty();
  const Duration ttl = rule != nullptr ? rule->ttl.value_or(default_ttl) : default_ttl;
  return {.url = url,
          .key = ignores_some ? secrets.conceal(rule->key_for(url)) : secrets.conceal(url.str()),
          .rule = rule,
          .ttl = site_for(url).is_immutable(url) ? forever : ttl};
}

Target target_of(const Mapping& mapping, const Secrets& secrets) {
  return target_of(mapping.url, {.mapping = &mapping}, secrets);
}

std::optional<Sha256> expected_hash(const Target& target, const Knowledge& known) {
  if (target.pin) return target.pin;
  return target.is_frozen() ? known.learned : std::nullopt;
}

bool is_usable(const Target& target, const Version& version, const std::optional<Sha256>& learned) {
  if (target.pin && *target.pin != version.sha256) return false;
  if (version.description.status != 200) return !target.is_frozen();
  if (!target.is_frozen()) return true;
  return learned == version.sha256 && target.mapping->size.value_or(version.size) == version.size;
}

bool is_fresh(const Entry& entry, Duration ttl, Time now) {
  // An entry from the future means that the clock was set back, and says nothing of its age.
  return ttl == forever ||
         (entry.checked_at <= now + 1s && now - entry.checked_at < ttl && ttl > 0s);
}

}  // namespace mm
