#pragma once

#include <map>
#include <mutex>

#include "server/mirror/fill/fill_spec.h"
#include "server/store/store.h"

namespace mm {

// Whether the spec's clients may already read the stored bytes with this hash. Blocks.
bool may_read(Store& store, const FillSpec& spec, const Sha256& sha256);

// URLs whose hash upstream has announced in response to HEAD. Some clients fetch only one of
// several equal files, so the others must be stored from the announcement alone. Every call blocks.
class PendingAliases {
 public:
  explicit PendingAliases(Store& store) : store_(store) {}

  void note(const FillSpec& spec, const NewVersion& new_version);
  // If these bytes are stored, adds an entry for each alias that waits for them. `stored_key` is
  // the key that has just stored them, whose alias is simply dropped.
  void resolve(const Sha256& sha256, std::string_view stored_key = "");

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
