#pragma once

#include "config/mapping_table.h"
#include "config/recorded_reply.h"

namespace mm {

// A server holds a reply as a mapping of a made-up URL, with the body as its pinned file. So the
// admin API, the dashboard and the bucket treat it as they treat any other mapping.

Mapping mapping_of(const RecordedReply& reply);

// Adds the replies that the table has for any request to this URL.
void add_replies_at(const MappingTable& table, const Url& url, Replies& replies);

// The "reply" field of a mapping whose pin has been read, and its inverse.
Result<void> read_mapped_reply(const nlohmann::json& object, Mapping& mapping);
nlohmann::json json_of(const MappedReply& reply);

}  // namespace mm
