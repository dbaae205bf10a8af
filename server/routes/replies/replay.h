#pragma once

#include "server/routes/routed_request.h"

namespace mm {

// Answers from the map's replies, or with the file of a stable link in one. Returns false if the
// map has no answer. May read the request's body into `routed`.
Task<Result<bool>> replay(RoutedRequest& routed);

// Reads the body of a POST that is small enough to be a query. Returns false for any other request.
Task<Result<bool>> read_query(RoutedRequest& routed);

// The map's reply to a plain GET of `url`, with its body in memory.
Task<Result<std::optional<RecordedReply>>> locked_reply(const RoutedRequest& routed,
                                                        const Url& url);

// The same reply, with its body in memory.
Task<Result<RecordedReply>> with_body(const Services& services, RecordedReply reply);

}  // namespace mm
