#include "config/reply_mapping.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "common/json.h"
#include "config/fields.h"

namespace mm {
namespace {

std::string short_hash(std::string_view text) { return Sha256::of(text).hex().substr(0, 16); }

std::string prefix_of_replies(const Url& url) {
  constexpr std::size_t longest_shown = 1000;
  std::string_view path = url.path().size() < longest_shown ? url.path() : "";
  if (path.ends_with('/')) path.remove_suffix(1);
  return fmt::format("{}{}/modelmirror-reply/{}-", url.origin(), path, short_hash(url.str()));
}

}  // namespace

bool MappedReply::operator==(const MappedReply& other) const {
  return get() == other.get() || (*this && other && json_of(*this) == json_of(other));
}

Mapping mapping_of(const RecordedReply& reply) {
  const std::string name = reply.key.name();
  return {.url = Url::parse(prefix_of_replies(reply.key.url) + short_hash(name)).value(),
          .sha256 = reply.sha256,
          .size = reply.size,
          .note = fmt::format("The reply to {} {}{}", reply.key.method, reply.key.url.origin(),
                              reply.key.url.path()),
          .reply = {std::make_shared<const RecordedReply>(reply)}};
}

void add_replies_at(const MappingTable& table, const Url& url, Replies& replies) {
  if (!table.has_replies()) return;
  for (const Mapping* mapping : table.with_prefix(prefix_of_replies(url))) {
    if (mapping->reply) replies.emplace(mapping->reply->key.name(), *mapping->reply);
  }
}

Result<void> read_mapped_reply(const nlohmann::json& object, Mapping& mapping) {
  if (!object.is_object() || !mapping.sha256 || !mapping.size)
    return invalid(R"(a "reply" must be an object, beside a "sha256" and a "size")",
                   "import it from a bundle");
  nlohmann::json value = object;
  value.erase("name");
  value.update({{"sha256", mapping.sha256->hex()}, {"size", *mapping.size}});
  const Result<RecordedReply> reply = read_reply(string_in(object, "name"), value);
  if (!reply) return located("\"reply\"", reply.error());
  const Mapping whole = mapping_of(*reply);
  if (whole.url != mapping.url)
    return invalid("this is not the URL of that reply", "use " + whole.url.str());
  mapping.reply = whole.reply;
  return {};
}

nlohmann::json json_of(const MappedReply& reply) {
  nlohmann::json object = json_of(*reply);
  for (const char* field : {"text", "sha256", "size"}) object.erase(field);
  object["name"] = reply->key.name();
  return object;
}

}  // namespace mm
