#pragma once

#include <filesystem>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "common/headers.h"
#include "common/result.h"
#include "common/sha256.h"
#include "common/units.h"
#include "common/url.h"

namespace mm {

// A reply is a response that cannot be fetched again by its hash, such as an index or an API's
// answer. The map itself holds it.

constexpr std::uint64_t max_reply_size = 96 * mib;
constexpr std::uint64_t max_query_size = 64 * kib;
constexpr std::size_t max_replies = 100'000;

// What selects a reply.
struct ReplyKey {
  std::string method = "GET";
  Url url;
  std::string accept;     // Empty for "*/*".
  std::string body;       // Of a POST that only reads.
  std::string body_type;  // Only for asking again.

  // "GET URL", then " body=HASH" and " accept=TYPES" where they apply.
  [[nodiscard]] std::string name() const;
};

struct RecordedReply {
  ReplyKey key;
  int status = 200;
  Headers headers;
  Sha256 sha256;  // Of the body.
  std::uint64_t size = 0;
  // The body is in memory, or else in a file that is named by its hash, or else in the store.
  std::optional<std::string> text;
  std::filesystem::path file;
  bool has_links = false;  // Stable links stand in it for signed ones; see policy/stable_links.h.
  bool sets_cookies = false;  // The cookies themselves are left out.

  [[nodiscard]] bool has_body() const { return text || !file.empty(); }
};

using Replies = std::map<std::string, RecordedReply, std::less<>>;  // By name.

// The replies to any request with this method and URL.
std::vector<const RecordedReply*> replies_to(const Replies& replies, std::string_view method,
                                             const Url& url);

// One member of a map's "replies".
Result<RecordedReply> read_reply(std::string_view name, const nlohmann::json& value);
nlohmann::json json_of(const RecordedReply& reply);

}  // namespace mm
