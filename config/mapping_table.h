#pragma once

#include <boost/container/small_vector.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <map>
#include <memory>
#include <string_view>

#include "common/result.h"
#include "common/text.h"
#include "config/mapping.h"
#include "server/protocols/resource.h"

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
  // The snapshot of that revision, or one that has it as its commit.
  [[nodiscard]] const Mapping* find_snapshot(const Resource& path) const;

  [[nodiscard]] bool has_host(std::string_view host, std::uint16_t port) const;

  [[nodiscard]] bool has_replies() const { return replies_ != 0; }
  [[nodiscard]] bool has_prefix(std::string_view prefix) const;
  [[nodiscard]] std::vector<const Mapping*> with_prefix(std::string_view prefix) const;
  // In the order of their URLs.
  [[nodiscard]] const std::map<std::string_view, Item>& items() const { return items_; }

 private:
  // Several URLs may name one file. A pinned mapping comes first, and lookups return it.
  using Holders = boost::container::small_vector<const Mapping*, 1>;
  template <class Value>
  using Index = boost::unordered_flat_map<std::string_view, Value, TextHash>;

  [[nodiscard]] const Mapping* rival_for_path(const Mapping& mapping) const;

  // Keys and pointers refer to the shared mappings, so they stay valid in a copy.
  std::map<std::string_view, Item> items_;
  Index<const Mapping*> by_url_;
  Index<Holders> by_path_;
  Index<Holders> by_pin_;
  Index<Holders> by_commit_;
  TextMap<std::size_t> count_by_host_;
  std::size_t replies_ = 0;
};

}  // namespace mm
