#include "server/policy/prefetch_queue.h"

#include "server/policy/secrets.h"
#include "server/protocols/adapters.h"

namespace mm {
namespace {

// The files that a snapshot names one by one, as a lock does. A pattern would need the listing.
std::vector<Url> urls_named_by(const Mapping& snapshot) {
  const Resource commit = resource_of(snapshot.url)->at(snapshot.snapshot->commit);
  std::vector<Url> urls;
  for (const std::string& path : snapshot.snapshot->include) {
    if (path.find_first_of("*?[") == std::string::npos && !path.ends_with('/'))
      urls.push_back(commit.file(path).url());
  }
  return urls;
}

}  // namespace

PrefetchQueue::PrefetchQueue(const UrlMap& map, Allowance allowance, Unsized unsized)
    : allowance_(allowance) {
  const auto add = [&](const Url& url, std::optional<std::uint64_t> size) {
    if (size ? *size > largest_file : unsized == Unsized::skipped) return;
    candidates_.insert({url.str(), {{url, size.value_or(largest_unsized_file)}}});
    waiting_.insert(url.str());
  };
  for (const auto& [url, mapping] : map.mappings.items()) {
    // Fetching an unpinned file would settle its hash, and a signed link may work only once.
    // A pack has other bytes on each download.
    const bool is_by_hash = protocol_for(mapping->url).locking_of(mapping->url) != Locking::by_name;
    if (mapping->sha256 && is_by_hash && !has_credential_query(url))
      add(mapping->url, mapping->size);
    if (!mapping->snapshot) continue;
    for (const Url& file : urls_named_by(*mapping)) {
      if (map.mappings.find(file.str()) == nullptr) add(file, std::nullopt);
    }
  }
}

std::optional<PrefetchQueue::Item> PrefetchQueue::take() {
  if (waiting_.empty() || allowance_.files == 0) return std::nullopt;
  auto next = waiting_.lower_bound(cursor_);
  if (next == waiting_.end()) next = waiting_.begin();
  const Item& item = candidates_.at(*next).item;
  if (item.most_bytes > allowance_.bytes) return std::nullopt;
  --allowance_.files;
  allowance_.bytes -= item.most_bytes;
  cursor_ = std::move(waiting_.extract(next).value());
  return item;
}

void PrefetchQueue::note_request(const std::string& url) {
  const auto found = candidates_.find(url);
  if (found == candidates_.end() || std::exchange(found->second.is_used, true)) return;
  if (waiting_.erase(url) != 0) cursor_ = url;
  allowance_.files += 2;
  allowance_.bytes += found->second.item.most_bytes;
}

}  // namespace mm
