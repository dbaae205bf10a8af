#include "server/policy/routing.h"

#include <fmt/format.h>

#include <algorithm>
#include "common/encoding.h"
#include "config/origin_alias.h"
#include "server/protocols/adapters.h"

namespace mm {
namespace {

using Disposition = Routing::Disposition;

Disposition disposition_for(const Routing& found, Mode mode, EntryPoint entry_point,
                            bool only_reads) {
  const Action action = found.rule != nullptr ? found.rule->action : Action::mirror;
  if (action == Action::deny) return Disposition::refuse;
  if (action == Action::pass) return Disposition::pass;
  if (action == Action::record) return mode.strict ? Disposition::refuse : Disposition::pass;
  if (mode.strict && (found.is_unmapped() || !only_reads)) return Disposition::refuse;
  if (!only_reads) return Disposition::pass;
  // Offline, the store is the only place left to look.
  if (found.is_unmapped() && entry_point == EntryPoint::proxy && !mode.offline)
    return Disposition::pass;
  return Disposition::mirror;
}

bool is_ban(const Rule& rule) { return rule.action == Action::deny && !rule.match.is_host_wide(); }

const Rule* ban_on_spelling(const UrlMap& map, const Url& url) {
  const auto bans_it = [&](const Rule& rule) { return is_ban(rule) && rule.match.matches(url); };
  if (std::ranges::none_of(map.rules, bans_it)) return nullptr;
  const Rule* first = map.rule_for(url);
  return is_ban(*first) ? first : nullptr;
}

Routing route_as(const EffectiveMap& map, Mode mode, EntryPoint entry_point, bool only_reads,
                 const Url& url, const Rule* rule) {
  const Rule* ban = rule != nullptr && is_ban(*rule) ? rule : ban_on(*map.file, url);
  if (ban != nullptr) return {.disposition = Disposition::refuse, .rule = ban};

  Routing routing{.mapping = map.find(url.str())};
  if (routing.mapping != nullptr && routing.mapping->snapshot) routing.mapping = nullptr;
  std::optional<Resource> path = routing.mapping == nullptr ? resource_of(url) : std::nullopt;
  // A call about a revision only reads, whatever its method.
  const Protocol& protocol = protocol_for(url);
  only_reads =
      only_reads || (path && path->kind == Resource::Kind::call) || protocol.reads_by_post(url);
  if (path) routing.snapshot = map.find_snapshot(*path);
  // A mapping covers only reads, so the rules still apply to other methods.
  if (routing.is_unmapped() || !only_reads) routing.rule = rule;
  if (routing.mapping == nullptr && only_reads) {
    const auto is_pinned = [&](const std::string& prefix) { return map.has_prefix(prefix); };
    routing.is_covered = std::ranges::any_of(protocol.covering_prefixes(url), is_pinned);
    // As for a mapping, only a ban overrides the pins.
    if (routing.is_covered && rule != nullptr && rule->action != Action::mirror)
      routing.rule = nullptr;
  }
  routing.disposition = disposition_for(routing, mode, entry_point, only_reads);

  const bool has_own_sources =
      routing.mapping != nullptr || (routing.rule != nullptr && !routing.rule->sources.empty());
  if (routing.disposition == Disposition::mirror && !has_own_sources) {
    if (!path && protocol.is_call(url)) routing.disposition = Disposition::pass;
    routing.resource = std::move(path);
  }
  if (mode.offline && routing.disposition == Disposition::pass)
    routing.disposition = Disposition::refuse;
  return routing;
}

}  // namespace

const Mapping* EffectiveMap::find(std::string_view url) const {
  const Mapping* mapping = file->mappings.find(url);
  return mapping != nullptr ? mapping : added->find(url);
}

const Mapping* EffectiveMap::find_by_path(std::string_view path) const {
  if (const Mapping* mapping = file->mappings.find_by_path(path)) return mapping;
  const Mapping* mapping = added->find_by_path(path);
  return mapping != nullptr ? find(mapping->url.str()) : nullptr;
}

const Mapping* EffectiveMap::find_by_pin(const Sha256& pin) const {
  if (const Mapping* mapping = file->mappings.find_by_pin(pin)) return mapping;
  const Mapping* mapping = added->find_by_pin(pin);
  return mapping != nullptr && find(mapping->url.str()) == mapping ? mapping : nullptr;
}

const Mapping* EffectiveMap::find_snapshot(const Resource& path) const {
  if (const Mapping* mapping = file->mappings.find_snapshot(path)) return mapping;
  const Mapping* mapping = added->find_snapshot(path);
  return mapping != nullptr && find(mapping->url.str()) == mapping ? mapping : nullptr;
}

bool EffectiveMap::has_replies() const {
  return !file->replies.empty() || file->mappings.has_replies() || added->has_replies();
}

bool EffectiveMap::has_prefix(const std::string& prefix) const {
  const std::string name = "GET " + prefix;
  const auto reply = file->replies.lower_bound(name);
  return file->mappings.has_prefix(prefix) || added->has_prefix(prefix) ||
         (reply != file->replies.end() && reply->first.starts_with(name));
}

std::vector<const Mapping*> EffectiveMap::with_prefix(std::string_view prefix) const {
  std::vector<const Mapping*> found = file->mappings.with_prefix(prefix);
  std::ranges::copy_if(added->with_prefix(prefix), std::back_inserter(found),
                       [&](const Mapping* mapping) { return find(mapping->url.str()) == mapping; });
  return found;
}

Routing route(const EffectiveMap& map, Mode mode, EntryPoint entry_point, bool only_reads,
              const Url& url) {
  const bool needs_rule = !only_reads || map.find(url.str()) == nullptr;
  return route_as(map, mode, entry_point, only_reads, url,
                  needs_rule ? map.file->rule_for(url) : nullptr);
}

Routing route_by_either_name(const EffectiveMap& map, Mode mode, EntryPoint entry_point,
                             bool only_reads, Url& url, const UpstreamSettings& upstream) {
  url = known_url(std::move(url), upstream);
  if (alias_of(url.origin(), upstream) == nullptr)
    return route(map, mode, entry_point, only_reads, url);
  const Url real = real_url(url, upstream);
  const Rule* rule = map.file->rule_for(url);
  const Rule* real_rule = map.file->rule_for(real);
  // Both rules are in one list, where the first match decides.
  if (real_rule != nullptr && (rule == nullptr || real_rule < rule)) rule = real_rule;
  const bool is_mapped_by_real_name =
      map.find(real.str()) != nullptr ||
      (rule != nullptr && rule == real_rule && !rule->sources.empty());
  if (map.find(url.str()) == nullptr && is_mapped_by_real_name) url = real;
  return route_as(map, mode, entry_point, only_reads, url, rule);
}

Routing route_as_passed(const EffectiveMap& map, Mode mode, bool only_reads, const Url& url) {
  const Rule* ban = ban_on(*map.file, url);
  Routing routing{.rule = ban != nullptr ? ban : map.file->rule_for(url)};
  const bool is_refused = mode.offline || disposition_for(routing, mode, EntryPoint::proxy,
                                                          only_reads) == Disposition::refuse;
  routing.disposition = is_refused ? Disposition::refuse : Disposition::pass;
  return routing;
}

const Rule* ban_on(const UrlMap& map, const Url& url) {
  if (std::ranges::none_of(map.rules, is_ban)) return nullptr;
  if (const Rule* ban = ban_on_spelling(map, url)) return ban;
  const RepositoryProtocol* protocol = repository_protocol_for(url);
  const std::optional<Url> usual = protocol != nullptr ? protocol->usual_url(url) : std::nullopt;
  return usual ? ban_on_spelling(map, *usual) : nullptr;
}

bool denies_anything(const UrlMap& map) {
  return std::ranges::find(map.rules, Action::deny, &Rule::action) != map.rules.end();
}

// One ban is enough. The denial of a whole host counts only if no other URL offers the bytes.
const Rule* denial_of_bytes(const EffectiveMap& map, const std::vector<Url>& urls,
                            const UpstreamSettings& upstream) {
  const Rule* denial = nullptr;
  bool is_offered = false;
  for (Url url : urls) {
    const Rule* rule =
        route_by_either_name(map, {}, EntryPoint::mirror_url, true, url, upstream).rule;
    if (rule != nullptr && is_ban(*rule)) return rule;
    const bool denies = rule != nullptr && rule->action == Action::deny;
    if (denies) denial = rule;
    is_offered = is_offered || !denies;
  }
  return is_offered ? nullptr : denial;
}

Error denial_by(const Rule& rule) {
  const std::string note = rule.note.empty() ? "" : ": " + rule.note;
  return {Errc::denied, fmt::format("the rule for {} denies it{}", rule.match.str(), note),
          is_ban(rule) ? "use another file, or put a rule that allows this URL before that one"
                       : "use another source, or add a mapping for this URL"};
}

Error refusal(const Routing& routing, Mode mode, std::string_view method, std::string_view shown) {
  const Rule* rule = routing.rule;
  if (rule != nullptr && rule->action == Action::deny) return denial_by(*rule);
  const bool only_reads = method == "GET" || method == "HEAD";
  const bool is_covered = rule != nullptr && (rule->action == Action::pass ||
                                              (rule->action == Action::mirror && only_reads));
  if (!mode.strict || is_covered) return offline_error();
  if (!only_reads) {
    return {Errc::not_mapped, fmt::format("under --strict, {} needs a pass rule", method),
            R"(add a rule with "action": "pass" for this URL)"};
  }
  return {Errc::not_mapped, "the mirror runs with --strict, and its URL map does not have this URL",
          "run: modelmirror add " + shell_word(shown)};
}

Error offline_error() {
  return {Errc::offline, "the mirror runs with --offline, and this is not in its store",
          "fetch it once through a mirror that is online"};
}

bool intercepts(const EffectiveMap& map, Mode mode, const Url& authority) {
  const std::string_view host = authority.host();
  const std::uint16_t port = authority.port();
  return map.file->may_intercept(host, port) || map.added->has_host(host, port) ||
         map.bans->reaches(authority) || (mode.strict && !map.file->passes_all_of(host, port));
}

}  // namespace mm
