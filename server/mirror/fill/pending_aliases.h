#pragma once

#include <map>
#include <mutex>

#include "server/mirror/fill/fill_spec.h"
#include "server/store/store.h"

namespace mm {

// Whether those whom the order is for may read these bytes already. Blocks.
bool may_read(Store& store, const FillSpec& spec, const Sha256& sha256);

// Hashes that a host has given in answer to HEAD. Some clients fetch only one of several
// equal files, so the others must be stored on that word alone. Every call blocks.
class PendingAliases {
 public:
  explicit PendingAliases(Store& store) : store_(store) {}

  void note(const FillSpec& spec, const NewVersion& new_version);
  // Files what was promised to have these bytes, if they are stored. The key that has just
  // brought them needs no promise.
  void resolve(const Sha256& sha256, std::string_view filed_key = "");

 private:
  struct PendingAlias {
    FillSpec spec;
    NewVersion new_version;
  };

  Store& store_;
  std::mutex mutex_;
  std::multimap<Sha256, PendingAlias> open_;
};

}  // namespace mm
