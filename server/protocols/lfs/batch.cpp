#include "server/protocols/lfs/batch.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "common/encoding.h"
#include "common/json.h"
#include "common/text.h"

namespace mm::lfs {
namespace {

constexpr std::size_t most_objects = 10'000;

Error malformed_response(std::string_view why) {
  return {Errc::protocol, fmt::format("the LFS server sent a malformed batch: {}", why),
          "check the repository's lfs.url"};
}

Result<Grant> link_in(const nlohmann::json& object) {
  if (const nlohmann::json& error = member_in(object, "error"); !error.is_null()) {
    const std::uint64_t code = count_in(error, "code").value_or(0);
    return Error{Errc::upstream_refused,
                 "the LFS server says: " + printable(string_in(error, "message").substr(0, 300)),
                 "push the object, or import a bundle that has it",
                 code / 100 == 4 ? static_cast<int>(code) : 404};
  }
  const nlohmann::json& action = member_in(member_in(object, "actions"), "download");
  const Result<Url> url = Url::parse(string_in(action, "href"));
  if (!url) return malformed_response("an object has no link");
  const std::uint64_t seconds =
      std::min<std::uint64_t>(count_in(action, "expires_in").value_or(600), 600);
  Grant grant{.url = *url, .lifetime = std::chrono::seconds(seconds)};
  const nlohmann::json& fields = member_in(action, "header");
  for (const auto& field : fields.items()) {
    if (fields.is_object())
      grant.fields.add(percent_encode(field.key()), string_in(fields, field.key()));
  }
  grant.fields = grant.fields.end_to_end();
  return grant;
}

}  // namespace

Result<Batch> Batch::parse(std::string_view body) {
  const nlohmann::json json = json_or_null(body);
  const nlohmann::json& objects = member_in(json, "objects");
  const auto refusal = [](std::string cause) {
    return Error{Errc::unprocessable, std::move(cause), "use a Git LFS client"};
  };
  if (!objects.is_array()) return refusal("this batch has no list of objects");
  if (objects.size() > most_objects)
    return Error{Errc::too_large, fmt::format("this batch has over {} objects", most_objects),
                 "lower lfs.transfer.batchSize"};
  Batch batch{.is_download = string_in(json, "operation") == "download"};
  for (const nlohmann::json& object : objects) {
    const std::optional<Sha256> oid = Sha256::from_hex(string_in(object, "oid"));
    const std::optional<std::uint64_t> size = count_in(object, "size");
    if (!oid || !size) return refusal("an object of this batch lacks its SHA-256 or its size");
    batch.objects.push_back({*oid, *size});
  }
  return batch;
}

Message request_for_links(const Url& url, const std::vector<Object>& objects) {
  nlohmann::json json = {{"operation", "download"}, {"transfers", {"basic"}}};
  for (const Object& object : objects)
    json["objects"].push_back({{"oid", object.oid.hex()}, {"size", object.size}});
  return {url.resolve("batch").value(),
          {{"Content-Type", std::string(media_type)}, {"Accept", std::string(media_type)}},
          dump_json(json)};
}

Result<Links> links_in(std::string_view body) {
  const nlohmann::json json = json_or_null(body);
  const nlohmann::json& objects = member_in(json, "objects");
  if (!objects.is_array()) return malformed_response("it has no list of objects");
  Links links;
  for (const nlohmann::json& object : objects) {
    const std::optional<Sha256> oid = Sha256::from_hex(string_in(object, "oid"));
    if (!oid) return malformed_response("an object has no SHA-256");
    links.emplace(*oid, link_in(object));
  }
  return links;
}

std::string response_with(const std::vector<Object>& objects, const Links& links) {
  nlohmann::json items = nlohmann::json::array();
  for (const Object& object : objects) {
    nlohmann::json item = {{"oid", object.oid.hex()}, {"size", object.size}};
    if (const Result<Grant>& link = links.at(object.oid)) {
      nlohmann::json& action = item["actions"]["download"] = {{"href", link->url.spelling()}};
      for (const Header& field : link->fields) action["header"][field.name] = field.value;
      // Otherwise the client answers a challenge to the download with its login.
      if (!link->fields.empty()) item["authenticated"] = true;
    } else {
      item["error"] = {{"code", link.error().upstream_status}, {"message", link.error().message()}};
    }
    items.push_back(std::move(item));
  }
  return dump_json({{"transfer", "basic"}, {"objects", items}});
}

}  // namespace mm::lfs
