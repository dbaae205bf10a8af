#pragma once

#include <map>
#include <memory>
#include <string_view>
#include <unordered_map>

#include "common/result.h"
#include "config/mapping.h"

namespace mm {

// Mappings by URL, path and pin. Copies share the mappings themselves.
class MappingTable {
 public:
  using Item = std::shared_ptr<const Mapping>;

  // Replaces any mapping of the same URL. Errc::conflict if its path names another file.
  Result<void> put(Mapping mapping);
  void erase(std::string_view url);

  // Each gives null when there is none.
  [[nodiscard]] const Mapping* find(std::string_view url) const;
  [[nodiscard]] const Mapping* find_by_path(std::string_view path) const;
  [[nodiscard]] const Mapping* find_by_pin(const Sha256& pin) const;

  [[nodiscard]] bool has_host(std::string_view host, std::uint16_t port) const;

  // In the order of their URLs.
  [[nodiscard]] const std::map<std::string_view, Item>& items() const { return items_; }

 private:
  std::map<std::string_view, Item> items_;
};

}  // namespace mm
