#include "config/recorded_reply.h"

#include <fmt/format.h>
#include <array>
#include <nlohmann/json.hpp>

#include "common/json.h"
#include "common/text.h"
#include "config/fields.h"

namespace mm {
namespace {

Result<ReplyKey> read_key(std::string_view name, const nlohmann::json& object) {
  const auto [method, rest] = cut(trim(name), ' ');
  const auto [address, terms] = cut(trim(rest), ' ');
  if (method != "GET" && method != "POST")
    return invalid("its name does not start with GET or POST",
                   "write it like GET https://example.com/a");
  Result<Url> url = Url::parse(address);
  if (!url) return url.error();
  ReplyKey key{.method = std::string(method), .url = std::move(*url)};
  constexpr std::string_view accept = "accept=";
  if (const std::size_t at = terms.find(accept); at != npos)
    key.accept = terms.substr(at + accept.size());
  key.body = object.value("request", "");
  key.body_type = object.value("request_type", "");
  return key;
}

Result<void> read_reply_headers(const nlohmann::json& object, RecordedReply& reply) {
  const nlohmann::json* headers = find_field(object, "headers");
  if (headers == nullptr) return {};
  if (!headers->is_object()) return wrong_type("\"headers\"", *headers, "an object");
  for (const auto& field : headers->items()) {
    const Result<std::string_view> value = text_field(*headers, field.key());
    if (!value) return value.error();
    reply.headers.add(field.key(), *value);
  }
  // The mirror frames the response itself.
  reply.headers = reply.headers.end_to_end();
  reply.headers.remove("Content-Length");
  return {};
}

Result<void> read_reply_body(const nlohmann::json& object, RecordedReply& reply) {
  if (!object.contains("sha256")) {
    reply.text = object.value("text", "");
    reply.sha256 = Sha256::of(*reply.text);
    reply.size = reply.text->size();
    return {};
  }
  const std::optional<Sha256> sha256 = Sha256::from_hex(trim(object.value("sha256", "")));
  const std::optional<std::uint64_t> size =
      parse_number(scalar_text(object.value("size", nlohmann::json())));
  if (!sha256 || !size || object.contains("text"))
    return invalid(R"(it needs either "text", or a "sha256" and a "size")",
                   "remove it, and record it again");
  if (*size > max_reply_size)
    return invalid("it is over the limit of " + format_size(max_reply_size), "map it as a file");
  reply.sha256 = *sha256;
  reply.size = *size;
  return {};
}

}  // namespace

std::string ReplyKey::name() const {
  std::string name = fmt::format("{} {}", method, url.str());
  if (!body.empty()) name += " body=" + Sha256::of(body).hex().substr(0, 32);
  if (!accept.empty()) name += " accept=" + accept;
  return name;
}

std::vector<const RecordedReply*> replies_to(const Replies& replies, std::string_view method,
                                             const Url& url) {
  const std::string start = fmt::format("{} {}", method, url.str());
  // A URL has no character that sorts before '!'.
  const auto end = replies.lower_bound(start + '!');
  std::vector<const RecordedReply*> found;
  for (auto at = replies.lower_bound(start); at != end; ++at) found.push_back(&at->second);
  return found;
}

Result<RecordedReply> read_reply(std::string_view name, const nlohmann::json& value) {
  static constexpr auto fields =
      std::to_array<std::string_view>({"request", "request_type", "status", "headers", "links",
                                       "cookies", "text", "sha256", "size"});
  if (!value.is_object()) return wrong_type("its value", value, "an object");
  MM_TRY(check_fields(value, fields));
  for (const char* field : {"request", "request_type", "text", "sha256"}) {
    if (value.contains(field) && !value[field].is_string())
      return wrong_type(fmt::format("\"{}\"", field), value[field], "a string");
  }
  Result<ReplyKey> key = read_key(name, value);
  if (!key) return key.error();
  const std::optional<std::uint64_t> status =
      parse_number(scalar_text(value.value("status", nlohmann::json(200))));
  if (status < 200U || status > 599U)
    return invalid("\"status\" is not an HTTP status", "write it like 404");
  RecordedReply reply{.key = std::move(*key),
                      .status = static_cast<int>(*status),
                      .has_links = value.contains("links") && value["links"] == true,
                      .sets_cookies = value.contains("cookies") && value["cookies"] == true};
  MM_TRY(read_reply_headers(value, reply));
  MM_TRY(read_reply_body(value, reply));
  return reply;
}

nlohmann::json json_of(const RecordedReply& reply) {
  nlohmann::json object = nlohmann::json::object();
  if (!reply.key.body.empty()) object["request"] = reply.key.body;
  if (!reply.key.body_type.empty()) object["request_type"] = reply.key.body_type;
  if (reply.status != 200) object["status"] = reply.status;
  for (const Header& field : reply.headers) object["headers"][field.name] = field.value;
  if (reply.has_links) object["links"] = true;
  if (reply.sets_cookies) object["cookies"] = true;
  if (!reply.text) object.update({{"sha256", reply.sha256.hex()}, {"size", reply.size}});
  if (reply.text && reply.size != 0) object["text"] = *reply.text;
  return object;
}

}  // namespace mm
