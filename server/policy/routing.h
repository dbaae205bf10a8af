#pragma once

#include <memory>
#include <optional>

#include <vector>
#include "config/settings.h"
#include "config/url_map.h"
#include "server/policy/bans.h"

namespace mm {

// The map file, and beneath it the mappings that were added over the API.
struct EffectiveMap {
  std::shared_ptr<const UrlMap> file;
  std::shared_ptr<const MappingTable> added;
  std::shared_ptr<const Bans> bans = std::make_shared<const Bans>();

  [[nodiscard]] const Mapping* find(std::string_view url) const;
  [[nodiscard]] const Mapping* find_by_path(std::string_view path) const;
  [[nodiscard]] const Mapping* find_by_pin(const Sha256& pin) const;
  [[nodiscard]] const Mapping* find_snapshot(const Resource& path) const;
  [[nodiscard]] bool has_replies() const;
  // Whether a mapping or a reply has a URL with this prefix.
  [[nodiscard]] bool has_prefix(const std::string& prefix) const;
  [[nodiscard]] std::vector<const Mapping*> with_prefix(std::string_view prefix) const;
};

struct Mode {
  bool strict = false;
  bool offline = false;
};

enum class EntryPoint : std::uint8_t { proxy, mirror_url };

// What the map says about one request. The pointers point into the map given to route().
struct Routing {
  enum class Disposition : std::uint8_t { mirror, pass, refuse };

  Disposition disposition = Disposition::refuse;
  const Mapping* mapping = nullptr;
  const Rule* rule = nullptr;
  const Mapping* snapshot = nullptr;
  std::optional<Resource> resource;  // Set if the protocol driver is to serve it.

  bool is_covered = false;  // See Protocol::covering_prefixes().

  [[nodiscard]] bool is_unmapped() const {
    return mapping == nullptr && rule == nullptr && snapshot == nullptr && !is_covered;
  }
};

Routing route(const EffectiveMap& map, Mode mode, EntryPoint entry_point, bool only_reads,
              const Url& url);
// Like route(), but the map may name the origin by its alias too. Sets `url` to the URL to serve.
Routing route_by_either_name(const EffectiveMap& map, Mode mode, EntryPoint entry_point,
                             bool only_reads, Url& url, const UpstreamSettings& upstream);

// For a request that its protocol has turned out not to mirror: a write, for example.
Routing route_as_passed(const EffectiveMap& map, Mode mode, bool only_reads, const Url& url);

// The deny rule that refuses this URL even if it is mapped, or null. Only a rule that names a path
// does so. A rule that denies a whole host is only a default, which mappings override.
const Rule* ban_on(const UrlMap& map, const Url& url);

bool denies_anything(const UrlMap& map);
// The rule that refuses some bytes by their hash, given all the URLs that have them; or null.
const Rule* denial_of_bytes(const EffectiveMap& map, const std::vector<Url>& urls,
                            const UpstreamSettings& upstream);
// The error for a request that `rule` denies.
Error denial_by(const Rule& rule);

// Why a request was refused. `shown` is its URL without secrets.
Error refusal(const Routing& routing, Mode mode, std::string_view method, std::string_view shown);

Error offline_error();

// Whether to serve the requests inside a CONNECT, rather than tunnel it blindly.
bool intercepts(const EffectiveMap& map, Mode mode, const Url& authority);

}  // namespace mm
