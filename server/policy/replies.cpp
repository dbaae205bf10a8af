#include "server/policy/replies.h"

#include <fmt/ranges.h>
#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "common/json.h"
#include "common/text.h"
#include "config/recording.h"
#include "server/policy/secret_scan.h"
#include "server/policy/secrets.h"
#include "server/policy/upstream_errors.h"
#include "server/protocols/adapters.h"

namespace mm {
namespace {

// A body of this size that is not structured text is taken for a file.
constexpr std::uint64_t smallest_download = 64 * kib;

// The others may hold a secret, or say nothing about the body.
bool is_recorded_field(std::string_view name) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"Content-Disposition", "Content-Encoding", "Content-Language", "Content-Type", "ETag",
       "Last-Modified", "Link", "Location", "WWW-Authenticate", "X-Error-Code",
       "x-amz-bucket-region", "OCI-Filters-Applied"});
  static constexpr auto parts =
      std::to_array<std::string_view>({"checksum", "commit", "cursor", "digest", "next", "page",
                                       "pagination", "revision", "total"});
  const std::string plain = lower(name);
  return std::ranges::any_of(names, [&](auto known) { return iequals(name, known); }) ||
         std::ranges::any_of(parts, [&](auto part) { return plain.find(part) != npos; });
}

bool is_encoded(const Headers& fields) {
  return fields.has("Content-Encoding") && !iequals(fields.get("Content-Encoding"), "identity");
}

std::string media_type(const Headers& fields) {
  return lower(trim(cut(fields.get("Content-Type"), ';').first));
}

bool is_structured_text(std::string_view type) {
  return type.ends_with("html") || type.find("json") != npos || type.ends_with("xml") ||
         type.ends_with("yaml");
}

bool is_kaggle_query(const Url& url) {
  const std::string_view method = url.last_segment();
  return url.host() == "api.kaggle.com" &&
         (method.starts_with("Get") || method.starts_with("List") ||
          method.starts_with("Download"));
}

std::string location_of(const ReplyKey& key, const Headers& fields) {
  const Result<Url> target = key.url.resolve(fields.get("Location"));
  return target ? target->spelling() : std::string(fields.get("Location"));
}

}  // namespace

ReplyKey reply_key(std::string_view method, const Url& url, const Headers& request,
                   std::string body) {
  ReplyKey key{.method = method == "POST" ? "POST" : "GET", .url = url};
  const Protocol& protocol = protocol_for(url);
  const bool has_one_form =
      protocol.handshake(url) != nullptr || protocol.locking_of(url) == Locking::as_reply;
  if (request.get("Accept") != "*/*" && !has_one_form)
    key.accept = printable(request.get("Accept"));
  if (body.empty()) return key;
  const Result<nlohmann::json> parsed = parse_strict_json(body);
  key.body = parsed ? dump_json(*parsed) : std::move(body);
  key.body_type = printable(request.get("Content-Type"));
  return key;
}

const RecordedReply* find_reply(const Replies& replies, const ReplyKey& key, bool is_mapped) {
  if (const auto same = replies.find(key.name()); same != replies.end()) return &same->second;
  if (key.method != "GET" || is_mapped) return nullptr;
  for (const std::string_view range : split(key.accept, ',')) {
    for (const RecordedReply* reply : replies_to(replies, key.method, key.url)) {
      if (reply->status == 200 && iequals(trim(cut(range, ';').first), media_type(reply->headers)))
        return reply;
    }
  }
  return nullptr;
}

bool may_be_query(const Url& url) {
  return is_kaggle_query(url) || url.path().ends_with("/graphql");
}

bool is_query(const Url& url, std::string_view body) {
  if (is_kaggle_query(url)) return true;
  const Result<nlohmann::json> parsed = parse_strict_json(body);
  if (!may_be_query(url) || !parsed || !parsed->is_object()) return false;
  const nlohmann::json query = parsed->value("query", nlohmann::json());
  return query.is_string() && query.get_ref<const std::string&>().find("mutation") == npos;
}

bool is_package_index(const Url& url) {
  const std::string_view name = url.last_segment();
  return name.find("repodata") != npos || (name.empty() && url.path().find("/simple/") != npos);
}

ResponseKind response_kind(const ReplyKey& key, const UpstreamHead& head) {
  const std::string type = media_type(head.headers);
  if (type == "text/event-stream") return ResponseKind::stream;
  if (key.method != "GET") return ResponseKind::reply;
  // A pin of the URL before such a link needs no renewal.
  if (is_redirect(head) && has_secret_query(location_of(key, head.headers)))
    return ResponseKind::file;
  if (head.status != 200 || is_package_index(key.url)) return ResponseKind::reply;
  if (is_binary_answer(head.headers) || is_encoded(head.headers)) return ResponseKind::file;
  if (is_structured_text(type)) return ResponseKind::reply;
  const std::optional<std::uint64_t> length = parse_number(head.headers.get("Content-Length"));
  const bool is_large =
      length ? length >= smallest_download : !type.empty() && !type.starts_with("text/");
  return is_large ? ResponseKind::file : ResponseKind::reply;
}

Capture capture(const ReplyKey& key, const Document& response) {
  Capture made{{.key = key, .status = response.status}};
  RecordedReply& reply = made.reply;
  for (const auto& [name, value] : response.fields) {
    if (!is_recorded_field(name)) continue;
    const std::string whole = iequals(name, "Location") ? location_of(key, response.fields) : value;
    const std::string earlier =
        reply.headers.has(name) ? std::string(reply.headers.get(name)) + ", " : "";
    reply.headers.set(name, earlier + printable(with_stable_links(whole, key, made.links)));
  }
  reply.sets_cookies = response.fields.has("Set-Cookie");
  const std::string type = media_type(response.fields);
  const bool is_text =
      (is_structured_text(type) || type.starts_with("text/")) && !is_encoded(response.fields);
  reply.text = is_text ? with_stable_links(response.body, key, made.links) : response.body;
  // A redirect's body only repeats its Location.
  if (response.status / 100 == 3) reply.text->clear();
  reply.sha256 = Sha256::of(*reply.text);
  reply.size = reply.text->size();
  reply.has_links = !made.links.empty();
  return made;
}

Result<Capture> capture_file(const Url& url, const Headers& kept, std::string body) {
  Result<std::string> text = protocol_for(url).reply_text(url, std::move(body));
  if (!text) return text.error();
  return capture({.url = url}, {200, kept, std::move(*text)});
}

bool are_same(const RecordedReply& one, const RecordedReply& other) {
  return one.status == other.status && one.sha256 == other.sha256 &&
         one.headers.get("Location") == other.headers.get("Location") &&
         one.headers.get("Link") == other.headers.get("Link");
}

bool holds_secret(const RecordedReply& reply) {
  if (has_named_secret(reply.key.body) || has_named_secret(reply.headers.wire())) return true;
  // A URL with a password does not parse.
  const std::string_view location = reply.headers.get("Location");
  if (has_secret_query(location) || (location.find('@') != npos && !Url::parse(location)))
    return true;
  const std::string_view body = reply.text ? std::string_view(*reply.text) : "";
  // Pages have tokens for their forms, which are of no use without the page's cookie.
  if (is_package_index(reply.key.url) || media_type(reply.headers).ends_with("html"))
    return has_link_signature(body);
  return is_encoded(reply.headers) || has_named_secret(body);
}

bool is_passing_failure(int status) { return status >= 500 || status == 408 || status == 429; }

}  // namespace mm
