#pragma once

#include <map>
#include <string>

#include "config/recorded_reply.h"

namespace mm {

// A signed link is a secret, and expires. So a recorded reply has a stable link in its place: the
// same path, with a query that names the reply and the link's position in it. A pin holds the file.
// To fetch it, the mirror asks for the reply again, and uses the signed link in that position.

using SignedLinks = std::map<std::string, Url>;  // By stable link.

// `text` with a stable link for each signed one. Adds those to `links`.
std::string with_stable_links(std::string_view text, const ReplyKey& key, SignedLinks& links);

bool is_stable_link(const Url& url);
// Null if the map has no reply with this link.
const RecordedReply* reply_with_link(const Replies& replies, const Url& link);

}  // namespace mm
