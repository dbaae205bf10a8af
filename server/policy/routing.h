#pragma once

#include <memory>
#include <optional>

#include "config/url_map.h"

namespace mm {

// The map file, and beneath it the mappings that were added over the API.
struct MapInForce {
  std::shared_ptr<const UrlMap> file;
  std::shared_ptr<const MappingTable> added;

  [[nodiscard]] const Mapping* find(std::string_view url) const;
  [[nodiscard]] const Mapping* find_by_path(std::string_view path) const;
  [[nodiscard]] const Mapping* find_by_pin(const Sha256& pin) const;
};

struct Mode {
  bool strict = false;
  bool offline = false;
};

enum class WayIn : std::uint8_t { proxy, mirror_url };

// What the map says about one request. The pointers lead into the map that was asked.
struct Routing {
  enum class Course : std::uint8_t { mirror, pass, refuse };

  Course course = Course::refuse;
  const Mapping* mapping = nullptr;
  const Rule* rule = nullptr;

  [[nodiscard]] bool is_unmapped() const { return mapping == nullptr && rule == nullptr; }
};

Routing route(const MapInForce& map, Mode mode, WayIn way, bool only_reads, const Url& url);

// Why a request was refused. `shown` is its URL without secrets.
Error refusal(const Routing& routing, Mode mode, std::string_view method, std::string_view shown);

Error offline_error();

// Whether to serve the requests inside a CONNECT, rather than tunnel it blindly.
bool intercepts(const MapInForce& map, Mode mode, const Url& authority);

}  // namespace mm
