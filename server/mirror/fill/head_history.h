#pragma once

#include <mutex>

#include "common/text.h"
#include "server/mirror/fill/fill_spec.h"

namespace mm {

// Many clients send a HEAD before each GET. Once a host's clients have been seen to, a cold HEAD
// starts the GET at once, which saves a round trip for each file. Thread-safe.
class HeadHistory {
 public:
  // Whether to answer this HEAD from a fill. True only a few times for each GET that has followed a
  // HEAD, which bounds what a client that only sends HEADs can cause.
  bool expects_get(const FillSpec& spec);

  // `response` is null unless upstream has described the file.
  void note_head(const FillSpec& spec, std::shared_ptr<const SourceResponse> response, Instant now);
  // Returns the response of a HEAD that has just come before this GET, or null.
  std::shared_ptr<const SourceResponse> note_get(const FillSpec& spec, Instant now);

 private:
  struct Head {
    Instant time;
    std::shared_ptr<const SourceResponse> response;
  };

  std::mutex mutex_;
  TextMap<Head> heads_;        // By the fill's id.
  TextMap<unsigned> credits_;  // By origin.
};

}  // namespace mm
