#include "config/mapping_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

namespace mm {
namespace {

using KeyOf = std::string_view (*)(const Mapping&);

std::string_view path_of(const Mapping& mapping) { return mapping.path; }
std::string_view pin_of(const Mapping& mapping) { return mapping.sha256->bytes(); }
std::string_view commit_of(const Mapping& mapping) { return mapping.snapshot->commit; }

std::string host_key(std::string_view host, std::uint16_t port) {
  return std::string(host).append(" ").append(std::to_string(port));
}

// Without two pins to compare, a shared source is the only evidence.
bool is_same_file(const Mapping& a, const Mapping& b) {
  if (a.size && b.size && a.size != b.size) return false;
  if (a.sha256 && b.sha256) return a.sha256 == b.sha256;
  const std::span<const Url> sources = a.sources_or_url();
  return std::ranges::find_first_of(sources, b.sources_or_url()) != sources.end();
}

void add(auto& index, KeyOf key_of, const Mapping* mapping) {
  auto& holders = index[key_of(*mapping)];
  holders.push_back(mapping);
  if (mapping->sha256 && !holders.front()->sha256) std::swap(holders.front(), holders.back());
}

// The key may be a view into the removed mapping, so the entry is rebuilt from the others.
void remove(auto& index, KeyOf key_of, const Mapping* mapping) {
  const auto holders = std::move(index.at(key_of(*mapping)));
  index.erase(key_of(*mapping));
  for (const Mapping* holder : holders) {
    if (holder != mapping) add(index, key_of, holder);
  }
}

const Mapping* first_holder(const auto& index, std::string_view key) {
  const auto entry = index.find(key);
  return entry == index.end() ? nullptr : entry->second.front();
}

}  // namespace

Result<void> MappingTable::put(Mapping mapping) {
  if (const Mapping* rival = rival_for_path(mapping)) {
    return Error{.code = Errc::conflict,
                 .cause = fmt::format("the path \"{}\" already names another file, that of {}",
                                      printable(mapping.path), quoted_url(rival->url.str())),
                 .remedy = R"(give one of them another "path", or both the same "sha256")"};
  }
  erase(mapping.url.str());
  const Item item = std::make_shared<const Mapping>(std::move(mapping));
  items_.emplace_hint(items_.end(), item->url.str(), item);
  by_url_.emplace(item->url.str(), item.get());
  if (!item->path.empty()) add(by_path_, path_of, item.get());
  if (item->sha256) add(by_pin_, pin_of, item.get());
  if (item->snapshot) add(by_commit_, commit_of, item.get());
  if (item->reply) ++replies_;
  ++count_by_host_[host_key(item->url.host(), item->url.port())];
  return {};
}

void MappingTable::erase(std::string_view url) {
  const Mapping* mapping = find(url);
  if (mapping == nullptr) return;
  const auto host = count_by_host_.find(host_key(mapping->url.host(), mapping->url.port()));
  if (--host->second == 0) count_by_host_.erase(host);
  if (mapping->sha256) remove(by_pin_, pin_of, mapping);
  if (mapping->snapshot) remove(by_commit_, commit_of, mapping);
  if (!mapping->path.empty()) remove(by_path_, path_of, mapping);
  if (mapping->reply) --replies_;
  by_url_.erase(url);
  items_.erase(items_.find(url));
}

const Mapping* MappingTable::rival_for_path(const Mapping& mapping) const {
  const auto entry = by_path_.find(mapping.path);
  if (entry == by_path_.end()) return nullptr;
  const Mapping* rival = nullptr;
  for (const Mapping* holder : entry->second) {
    if (holder->url == mapping.url) continue;
    if (is_same_file(*holder, mapping)) return nullptr;
    if (holder->sha256 && mapping.sha256) return holder;
    rival = holder;
  }
  return rival;
}

const Mapping* MappingTable::find(std::string_view url) const {
  const auto entry = by_url_.find(url);
  return entry == by_url_.end() ? nullptr : entry->second;
}

const Mapping* MappingTable::find_by_path(std::string_view path) const {
  return first_holder(by_path_, path);
}

const Mapping* MappingTable::find_by_pin(const Sha256& pin) const {
  return first_holder(by_pin_, pin.bytes());
}

const Mapping* MappingTable::find_snapshot(const Resource& path) const {
  if (by_commit_.empty()) return nullptr;
  const Mapping* named = find(path.description().url().str());
  if (named != nullptr && named->snapshot) return named;
  const auto entry = by_commit_.find(path.revision);
  if (entry == by_commit_.end()) return nullptr;
  for (const Mapping* holder : entry->second) {
    // A fork has the same commits.
    if (holder->sources.front() == path.description().url()) return holder;
  }
  return nullptr;
}

bool MappingTable::has_host(std::string_view host, std::uint16_t port) const {
  return count_by_host_.contains(host_key(host, port));
}

bool MappingTable::has_prefix(std::string_view prefix) const {
  const auto first = items_.lower_bound(prefix);
  return first != items_.end() && first->first.starts_with(prefix);
}

std::vector<const Mapping*> MappingTable::with_prefix(std::string_view prefix) const {
  std::vector<const Mapping*> found;
  for (auto at = items_.lower_bound(prefix); at != items_.end() && at->first.starts_with(prefix);
       ++at)
    found.push_back(at->second.get());
  return found;
}

}  // namespace mm
