#include "server/fleet/layout.h"

#include <fmt/format.h>

#include "common/crypto.h"
#include "common/json.h"

namespace mm::layout {
namespace {

std::string fanned_out(const Sha256& hash) { return fmt::format("{0:.2}/{0}", hash.hex()); }

}  // namespace

std::string blob(const Sha256& sha256) { return blobs + fanned_out(sha256); }
std::optional<Sha256> hash_of_blob(const std::string& name) {
  const std::optional<Sha256> hash = Sha256::from_hex(name.substr(name.rfind('/') + 1));
  return hash && blob(*hash) == name ? hash : std::nullopt;
}
std::string record(std::string_view key) { return records + fanned_out(Sha256::of(key)) + ".json"; }
std::string claim(std::string_view key) { return claims + fanned_out(Sha256::of(key)) + ".json"; }
std::string ledger_entry(std::uint64_t position) {
  return fmt::format("ledger/{:012}.json", position);
}
std::string ca(std::string_view id) { return fmt::format("{}{}.json", cas, id); }
std::string trial() { return "trials/" + random_hex(16); }

std::string text_of(Json document, int version) {
  document["version"] = version;
  return dump_json(document) + "\n";
}

std::string Document::text(const char* field) const {
  const auto found = json.find(field);
  return found != json.end() && found->is_string() ? found->get<std::string>() : "";
}

Error Document::damaged() const {
  return {Errc::bucket, fmt::format("{} is not what modelmirror writes there", name),
          "put an earlier version of it back, or give --bucket a prefix of its own", 200};
}

Result<std::optional<Document>> read(Bucket& bucket, const std::string& name, int latest_version) {
  const Result<std::optional<Object>> object = bucket.get(name);
  if (!object) return object.error();
  if (!*object) return std::nullopt;
  Result<Json> json = parse_strict_json((*object)->body);
  Document document{bucket.name() + "/" + name, json ? std::move(*json) : Json(), (*object)->etag,
                    (*object)->age};
  const auto version = document.json.find("version");
  if (version == document.json.end() || !version->is_number()) return document.damaged();
  if (*version < 1 || *version > latest_version) {
    return Error{Errc::bucket, fmt::format("{} was written by a newer modelmirror", document.name),
                 "upgrade this node", 200};
  }
  return std::optional(std::move(document));
}

Result<Document> read_or_create(Bucket& bucket, const std::string& name, const Json& proposal) {
  for (int race = 0; race < max_races; ++race) {
    Result<std::optional<Document>> present = read(bucket, name);
    if (!present) return present.error();
    if (*present) return std::move(**present);
    const Result<bool> is_created = bucket.put_if(name, text_of(proposal));
    if (!is_created) return is_created.error();
    if (*is_created) return Document{name, proposal};
  }
  return contended(name);
}

Error contended(const std::string& name) {
  return {Errc::bucket, fmt::format("other nodes keep changing {}", name), "try again"};
}

}  // namespace mm::layout
