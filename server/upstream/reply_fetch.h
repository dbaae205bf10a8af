#pragma once

#include <functional>

#include "server/policy/replies.h"
#include "server/upstream/exchange.h"

namespace mm {

// An API may think for minutes, and nothing can be resumed, so this is far longer than a fill
// waits.
inline Duration timeout_for_call(const UpstreamSettings& settings) {
  return 20 * settings.stall_timeout;
}

// A request for the whole, unencoded response to `key`, with these further fields.
Outgoing request_for_reply(const ReplyKey& key, Headers fields, const UpstreamSettings& settings);

// Follows no redirect. Empty if `is_wanted` declines the head, or the body is over max_reply_size.
using HeadFilter = std::function<bool(const UpstreamHead&)>;
Task<Result<std::optional<Document>>> fetch_document(const UpstreamConfig& upstream_config,
                                                     const Outgoing& request, std::string_view body,
                                                     const HeadFilter& is_wanted);

// What upstream replies now to an anonymous request.
Task<Result<Capture>> fetch_reply(const UpstreamConfig& upstream_config, const ReplyKey& key);

// A new signed link for a stable link in one of the replies.
Task<Result<Url>> renew_link(const UpstreamConfig& upstream_config, const Replies& replies,
                             const Url& link);

}  // namespace mm
