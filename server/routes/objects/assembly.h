#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "common/crypto.h"
#include "common/extents.h"
#include "server/store/store.h"

namespace mm {

// Puts an object together from the ranges that clients fetch with their own signatures, since the
// mirror cannot sign a request of its own. Any thread may call it, and add() blocks.
class Assembly {
 public:
  // `version` lacks its hash. Without a size, the pieces must come in order.
  Assembly(Store& store, NewVersion version, std::optional<std::uint64_t> size,
           std::optional<Sha256> pin)
      : store_(store), version_(std::move(version)), size_(size), pin_(pin) {}

  // Returns the object's hash once it is stored. After a failure, every call fails.
  Result<std::optional<Sha256>> add(std::uint64_t offset, std::string_view bytes,
                                    bool ends_response);
  [[nodiscard]] bool has_ended() const { return has_ended_; }

 private:
  Result<void> write(std::uint64_t offset, std::string_view bytes);
  Result<std::optional<Sha256>> commit();

  Store& store_;
  NewVersion version_;
  std::optional<std::uint64_t> size_;
  const std::optional<Sha256> pin_;
  std::mutex mutex_;
  std::shared_ptr<Partial> partial_;
  Extents extents_;
  Hasher hasher_{Algorithm::sha256};
  Result<std::optional<Sha256>> outcome_;
  std::atomic<bool> has_ended_ = false;
};

// The latest few assemblies. One that is dropped leaves a partial file, which the store removes.
class Assemblies {
 public:
  // The unfinished assembly with this key and version, or else `fresh`, which becomes that.
  std::shared_ptr<Assembly> join(const std::string& key, const std::string& version,
                                 std::shared_ptr<Assembly> fresh);
  [[nodiscard]] bool has(const std::string& key) const;

 private:
  struct Named {
    std::string key;
    std::string version;
    std::shared_ptr<Assembly> assembly;
  };

  mutable std::mutex mutex_;
  std::list<Named> latest_;
};

}  // namespace mm
