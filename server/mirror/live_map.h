#pragma once

#include <memory>
#include <mutex>
#include <set>

#include "server/policy/routing.h"
#include "server/policy/secrets.h"
#include "server/store/store.h"

namespace mm {

// The map in force. A request takes a snapshot, which no change disturbs.
class LiveMap {
 public:
  LiveMap(Store& store, const Secrets& secrets) : store_(store), secrets_(secrets) {}

  [[nodiscard]] std::shared_ptr<const MapInForce> current() const;
  [[nodiscard]] bool is_mapped(const std::string& key) const;

  // The rest blocks.
  Result<void> open(UrlMap file);
  void replace_file(UrlMap file);
  struct Amendment {
    std::vector<Url> erased;
    std::vector<Mapping> put;
    std::function<void(Database&)> alongside;  // In the same transaction.
  };
  // These are durable on return.
  Result<void> amend(const Amendment& amendment);
  Result<void> put(const Mapping& mapping);
  Result<void> erase(const Url& url);

 private:
  void publish(MapInForce map);

  Store& store_;
  const Secrets& secrets_;
  std::mutex changing_;

  mutable std::mutex mutex_;
  std::shared_ptr<const MapInForce> current_;
  std::set<std::string> concealed_keys_;
};

}  // namespace mm
