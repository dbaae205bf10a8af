#pragma once

#include "config/recorded_reply.h"
#include "server/policy/stable_links.h"
#include "server/protocols/protocol.h"

namespace mm {

// Which responses become recorded replies, in what form, and which requests they answer.

// The key of a request. A HEAD has that of its GET.
ReplyKey reply_key(std::string_view method, const Url& url, const Headers& request,
                   std::string body);

// The reply with the key's name, or else, unless the URL is also mapped to a file, one of a type
// that its Accept names. May be null.
const RecordedReply* find_reply(const Replies& replies, const ReplyKey& key, bool is_mapped);

// Whether a POST to this URL may be a query, and whether one with this body is.
bool may_be_query(const Url& url);
bool is_query(const Url& url, std::string_view body);

// A package index changes in place, so it is a reply whatever its type.
bool is_package_index(const Url& url);

enum class ResponseKind : std::uint8_t { reply, file, stream };
ResponseKind response_kind(const ReplyKey& key, const UpstreamHead& head);

// A response as a lock may hold it.
struct Capture {
  RecordedReply reply;
  SignedLinks links;
};
Capture capture(const ReplyKey& key, const Document& response);

// The same for a file whose protocol locks it as a reply. `kept` are its stored fields.
Result<Capture> capture_file(const Url& url, const Headers& kept, std::string body);
bool are_same(const RecordedReply& one, const RecordedReply& other);
// Whether the request or the response has something that looks like a credential, or cannot be
// searched for one.
bool holds_secret(const RecordedReply& reply);
// Whether the status says only that upstream cannot answer now.
bool is_passing_failure(int status);

}  // namespace mm
