#pragma once

#include "server/upstream/reply_fetch.h"

namespace mm {

struct ReplyDrift {
  bool has_changed = false;
  std::string detail;
  Sha256 sha256;  // Of the body that upstream has now.
};

// Asks upstream again. `reply` has its body in memory.
Task<Result<ReplyDrift>> compare_reply(const UpstreamConfig& upstream_config,
                                       const RecordedReply& reply);

// The reply that upstream gives now, if a map may hold it.
Task<Result<RecordedReply>> current_reply(const UpstreamConfig& upstream_config,
                                          const RecordedReply& earlier);

}  // namespace mm
