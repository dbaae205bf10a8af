#pragma once

#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <set>
#include "common/clock.h"
#include "common/units.h"
#include "config/mapping_table.h"
#include "config/model_policy.h"
#include "config/pattern.h"
#include "config/recorded_reply.h"

namespace mm {

// `record` passes a request, unless the map has its reply or is being recorded.
enum class Action : std::uint8_t { mirror, pass, deny, record };

constexpr std::uint64_t max_map_size = 64 * mib;

constexpr Duration default_ttl = 10min;
constexpr Duration forever = Duration::max();

struct Rule {
  Pattern match;
  Action action = Action::mirror;
  std::optional<Duration> ttl;       // Unset leaves it to the protocol adapter.
  std::vector<std::string> sources;  // With {1}, {2}, … still in them.
  std::vector<std::string> ignore_query;
  std::string note;
  bool validates = true;   // Whether a model that is certainly broken is refused.
  bool is_scoped = false;  // As for a Mapping.

  // Where to fetch a URL that matches: the sources filled in, or else the URL itself.
  [[nodiscard]] Result<std::vector<Url>> sources_for(const Url& url) const;

  // The URL's normal form, less the ignored query parameters.
  [[nodiscard]] std::string key_for(const Url& url) const;
};

struct UrlMap {
  std::string base;  // With no final slash; may be empty.
  MappingTable mappings;
  std::vector<Rule> rules;  // The map's own, then those of its presets.
  Replies replies;
  std::shared_ptr<const ModelPolicy> policy;  // May be null.
  std::set<std::pair<std::string, std::uint16_t>> reply_hosts;

  // Adds a mapping for each reply; see reply_mapping.h.
  void map_replies();
  // Makes it one job's map; see Mapping::is_scoped.
  void scope();

  // The first rule that matches, or null.
  [[nodiscard]] const Rule* rule_for(const Url& url) const;

  // Whether anything on that host could be mirrored or denied, under either scheme.
  [[nodiscard]] bool may_intercept(std::string_view host, std::uint16_t port) const;

  // Whether a host-wide `pass` rule covers it, with no mapping or earlier rule in the way.
  [[nodiscard]] bool passes_all_of(std::string_view host, std::uint16_t port) const;
};

// What applies when there is no map: the `models` preset.
UrlMap default_url_map();

// Either form. An error names the line or the key, and the fix.
Result<UrlMap> parse_url_map(std::string_view text);
Result<UrlMap> load_url_map(const std::filesystem::path& file);

// One mapping as the admin API has it: {"url", "sha256"?, "size"?, "sources"?, "path"?, "note"?}.
Result<Mapping> parse_mapping(std::string_view json, std::string_view base);
nlohmann::json json_of(const Mapping& mapping);

}  // namespace mm
