#include "server/mirror/cache/target.h"

#include <fmt/format.h>
#include "server/protocols/adapters.h"

namespace mm {
namespace {

constexpr std::string_view sources_prefix = "sources:";

std::string digest_of(std::string_view text) { return Sha256::of(text).hex().substr(0, 32); }

std::string scope_of(const Mapping& mapping, const Secrets& secrets) {
  if (!mapping.is_scoped) return "";
  if (mapping.sha256) return "pin:" + mapping.sha256->hex();
  if (mapping.sources.empty() || mapping.sources == std::vector{mapping.url}) return "";
  std::string sources;
  for (const Url& source : mapping.sources) sources += secrets.redact(source.str()) + "\n";
  return std::string(sources_prefix) + digest_of(sources);
}

std::string scope_of(const Rule& rule, const Secrets& secrets) {
  if (!rule.is_scoped || (rule.sources.empty() && rule.ignore_query.empty() && rule.validates))
    return "";
  std::string terms = rule.sources.empty() ? "" : rule.match.str();
  for (const std::string& source : rule.sources) terms += "\n" + secrets.redact(source);
  for (const std::string& name : rule.ignore_query) terms += "\n?" + name;
  return std::string(rule.validates ? sources_prefix : "unvalidated:") + digest_of(terms);
}

// A server's own map may have given the URL the bytes of another source.
bool is_from_elsewhere(const Target& target, const Version& version) {
  const std::string& source = version.description.source;
  return source != target.key && !is_by_hash(source) && !is_through_parent(source, target.url);
}

}  // namespace

Target target_of(const Url& url, const Routing& routing, const Secrets& secrets) {
  const Protocol& protocol = protocol_for(url);
  // No hash is learned of a file whose bytes differ on each download.
  const Mapping* mapping = routing.mapping;
  if (mapping != nullptr && (mapping->sha256 || protocol.locking_of(url) != Locking::by_name)) {
    return {.url = url,
            .key = secrets.redact(url.str()),
            .mapping = mapping,
            .pin = mapping->sha256 ? mapping->sha256 : protocol.digest_in(url),
            .has_sources = !mapping->reply,
            .scope = scope_of(*mapping, secrets),
            .is_for_one_job = mapping->is_scoped};
  }
  const Rule* rule = routing.rule;
  const bool ignores_some = rule != nullptr && !rule->ignore_query.empty();
  const Duration ttl = rule != nullptr ? rule->ttl.value_or(default_ttl) : default_ttl;
  return {.url = url,
          .key = ignores_some ? secrets.redact(rule->key_for(url)) : secrets.redact(url.str()),
          .rule = rule,
          .pin = protocol.digest_in(url),
          .ttl = protocol.is_immutable(url) ? forever : ttl,
          .scope = rule != nullptr ? scope_of(*rule, secrets) : "",
          .is_for_one_job = rule != nullptr && rule->is_scoped};
}

Target target_of(const Mapping& mapping, const Secrets& secrets) {
  return target_of(mapping.url, {.mapping = &mapping}, secrets);
}

bool is_shareable(std::string_view scope) {
  return scope.empty() || scope.starts_with(sources_prefix);
}

bool can_change(const Target& target) { return !protocol_for(target.url).is_immutable(target.url); }

bool is_by_hash(std::string_view source) { return source.starts_with("sha256:"); }

std::string path_on_mirror(const Url& url) {
  return fmt::format("/{}/{}", url.scheme(), url.spelling().substr(url.scheme().size() + 3));
}

bool is_through_parent(std::string_view source, const Url& url) {
  return source.ends_with(path_on_mirror(url));
}

std::optional<Sha256> expected_hash(const Target& target, const KeyRecord& known) {
  if (target.pin) return target.pin;
  return target.is_frozen() ? known.learned : std::nullopt;
}

bool is_usable(const Target& target, const Version& version, const std::optional<Sha256>& learned) {
  if (target.pin && *target.pin != version.sha256) return false;
  if (version.description.status != 200) return !target.is_frozen();
  if (!target.is_frozen()) {
    return !target.is_for_one_job || !target.scope.empty() || learned != version.sha256 ||
           !is_from_elsewhere(target, version);
  }
  return learned == version.sha256 && target.mapping->size.value_or(version.size) == version.size;
}

bool is_fresh(const Entry& entry, Duration ttl, Time now) {
  if (entry.is_overwritten()) return false;
  // An entry from the future means that the clock was set back, and says nothing of its age.
  return ttl == forever ||
         (entry.checked_at <= now + 1s && now - entry.checked_at < ttl && ttl > 0s);
}

}  // namespace mm
