#include "server/protocols/lfs/lfs.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "common/json.h"
#include "common/text.h"
#include "server/protocols/git/names.h"

namespace mm::lfs {
namespace {

constexpr std::string_view object_infix = "/objects/sha256:";
constexpr std::string_view usual_endpoint = ".git/info/lfs/";
// Leaves room for an object's name.
constexpr std::size_t longest_batch_url = 2048;

}  // namespace

Url url_of(const Url& url, const Object& object) {
  return url.resolve(fmt::format("./sha256:{}?size={}", object.oid.hex(), object.size)).value();
}

std::optional<Object> object_at(const Url& url) {
  const auto [name, value] = cut(url.query(), '=');
  const std::size_t at = name == "size" ? url.path().rfind(object_infix) : npos;
  if (at == npos) return std::nullopt;
  const std::optional<Sha256> oid = Sha256::from_hex(url.path().substr(at + object_infix.size()));
  const std::optional<std::uint64_t> size = parse_number(value);
  return oid && size ? std::optional(Object{*oid, *size}) : std::nullopt;
}

bool is_batch(const Url& url) {
  return url.path().ends_with("/objects/batch") && url.query().empty() &&
         url.str().size() < longest_batch_url;
}

std::string objects_prefix(std::string_view repository) {
  if (repository.ends_with(".git")) repository.remove_suffix(std::string_view(".git").size());
  return fmt::format("{}{}objects/", repository, usual_endpoint);
}

std::optional<Message> LinkRequest::request_for(const Url& url,
                                                const UpstreamResponse* /*refusal*/) const {
  return request_for_links(url, {object_at(url).value_or(Object())});
}

Result<Grant> LinkRequest::grant_in(const Url& url, const UpstreamResponse& /*answer*/,
                                    std::string_view body) const {
  const Result<Links> links = links_in(body);
  if (!links) return links.error();
  const auto link = links->find(object_at(url).value_or(Object()).oid);
  if (link != links->end()) return link->second;
  return Error{Errc::protocol, "the LFS server left the object out of its batch", "try again"};
}

bool Lfs::serves(const Url& url) const {
  return is_batch(url) || object_at(url) || url.path().find("/info/lfs/") != npos;
}

std::optional<Checksum> Lfs::checksum(const UpstreamResponse& answer) const {
  const std::optional<Sha256> oid = digest_in(answer.asked);
  return oid ? std::optional(Checksum{Algorithm::sha256, std::string(oid->bytes())}) : std::nullopt;
}

std::optional<Sha256> Lfs::digest_in(const Url& url) const {
  const std::optional<Object> object = object_at(url);
  return object ? std::optional(object->oid) : std::nullopt;
}

std::optional<Document> Lfs::error_document(const Url& /*url*/, int status,
                                            std::string_view message) const {
  return Document{
      status, {{"Content-Type", std::string(media_type)}}, dump_json({{"message", message}})};
}

std::vector<std::string> Lfs::covering_prefixes(const Url& url) const {
  if (is_call(url)) return {};
  const std::string& text = url.str();
  std::vector<std::string> prefixes = {text.substr(0, text.rfind('/') + 1)};
  if (const std::size_t end = text.rfind(usual_endpoint); end != npos) {
    prefixes.push_back(git::stored_prefix(text.substr(0, end)));
    prefixes.push_back(git::stored_prefix(text.substr(0, end) + ".git"));
  }
  return prefixes;
}

}  // namespace mm::lfs
