#include "config/url_map.h"

#include <algorithm>

#include "common/encoding.h"
#include "common/text.h"
#include "config/presets.h"
#include "config/reply_mapping.h"
#include "config/source_template.h"

namespace mm {
namespace {

bool is_named_by(std::string_view parameter, const std::vector<std::string>& names) {
  const std::string name = percent_decode(cut(parameter, '=').first);
  return std::ranges::any_of(names, [&](std::string_view listed) {
    return listed.ends_with('*') ? name.starts_with(listed.substr(0, listed.size() - 1))
                                 : name == listed;
  });
}

// The first rule that decides what happens to a tunnel. A `pass` for only some paths does not.
const Rule* deciding_rule(const std::vector<Rule>& rules, std::string_view host,
                          std::uint16_t port) {
  const auto rule = std::ranges::find_if(rules, [&](const Rule& candidate) {
    return (candidate.action != Action::pass || candidate.match.is_host_wide()) &&
           candidate.match.reaches(host, port);
  });
  return rule == rules.end() ? nullptr : &*rule;
}

}  // namespace

Result<std::vector<Url>> Rule::sources_for(const Url& url) const {
  if (sources.empty()) return std::vector<Url>{url};
  const SourceValues values{.captures = match.captures(url).value_or(Captures{}),
                            .captures_hold_query = match.has_query(),
                            .query = match.has_query() ? "" : cut(url.spelling(), '?').second};
  std::vector<Url> filled;
  for (const std::string& source : sources) {
    Result<Url> next = fill_source_template(source, values);
    if (!next) return next.error();
    filled.push_back(std::move(*next));
  }
  return filled;
}

std::string Rule::key_for(const Url& url) const {
  if (ignore_query.empty() || url.query().empty()) return url.str();
  std::string key(cut(url.str(), '?').first);
  char separator = '?';
  for (const std::string_view parameter : split(url.query(), '&')) {
    if (is_named_by(parameter, ignore_query)) continue;
    key.append(1, separator).append(parameter);
    separator = '&';
  }
  return key;
}

void UrlMap::map_replies() {
  // They have no path, so cannot conflict.
  for (const auto& [name, reply] : replies) std::ignore = mappings.put(mapping_of(reply));
}

void UrlMap::scope() {
  MappingTable scoped;
  for (const auto& [url, item] : mappings.items()) {
    Mapping mapping = *item;
    mapping.is_scoped = true;
    std::ignore = scoped.put(std::move(mapping));  // They came from one table, so cannot conflict.
  }
  mappings = std::move(scoped);
  for (Rule& rule : rules) rule.is_scoped = true;
}

const Rule* UrlMap::rule_for(const Url& url) const {
  const auto rule = std::ranges::find_if(
      rules, [&](const Rule& candidate) { return candidate.match.matches(url); });
  return rule == rules.end() ? nullptr : &*rule;
}

bool UrlMap::may_intercept(std::string_view host, std::uint16_t port) const {
  const Rule* rule = deciding_rule(rules, host, port);
  return mappings.has_host(host, port) || reply_hosts.contains({std::string(host), port}) ||
         (rule != nullptr && rule->action != Action::pass);
}

bool UrlMap::passes_all_of(std::string_view host, std::uint16_t port) const {
  const Rule* rule = deciding_rule(rules, host, port);
  return !may_intercept(host, port) && rule != nullptr && rule->action == Action::pass;
}

UrlMap default_url_map() { return {.rules = preset_rules("models").value()}; }

}  // namespace mm
