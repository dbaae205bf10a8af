#include "server/protocols/oci/names.h"

#include <fmt/format.h>
#include <algorithm>
#include <array>

#include "common/encoding.h"
#include "common/query.h"
#include "common/text.h"

namespace mm::oci {
namespace {

constexpr std::string_view api_root = "/v2/";
constexpr std::string_view digest_prefix = "sha256:";
constexpr std::string_view docker_hub = "registry-1.docker.io";
// Leaves room for a digest in the place of a tag.
constexpr std::size_t longest_path = 1024;

std::optional<Name::Kind> kind_of_collection(std::string_view collection,
                                             std::string_view reference) {
  if (collection == "manifests") return Name::Kind::manifest;
  if (collection == "blobs" &&
      (reference.starts_with(digest_prefix) || reference.starts_with("sha512:")))
    return Name::Kind::blob;
  if (collection == "tags" ? reference == "list" : collection == "referrers")
    return Name::Kind::listing;
  return std::nullopt;
}

}  // namespace

std::span<const std::string_view> usual_registries() {
  static constexpr auto hosts = std::to_array<std::string_view>(
      {docker_hub, "index.docker.io", "ghcr.io", "quay.io", "nvcr.io", "registry.gitlab.com",
       "registry.ollama.ai", "hf.co", "huggingface.co"});
  return hosts;
}

bool is_usual_registry(const Url& url) {
  return std::ranges::count(usual_registries(), url.authority()) != 0;
}

std::optional<Name> Name::parse(const Url& url) {
  const std::string_view path = url.path();
  if (!path.starts_with(api_root) || path.size() > longest_path) return std::nullopt;
  if (path == api_root) return Name{Kind::ping};
  if (path == token_path) return Name{Kind::token};
  if (path.find("/blobs/uploads/") != npos) return Name{Kind::upload};
  const std::string_view parent = path.substr(0, path.rfind('/'));
  const std::size_t end = parent.rfind('/');
  const std::string reference = percent_decode(url.last_segment());
  const std::optional<Kind> kind = kind_of_collection(parent.substr(end + 1), reference);
  if (!kind || end <= api_root.size() || reference.empty()) return std::nullopt;
  return Name{*kind, fmt::format("{}{}", url.origin(), path.substr(0, end)), reference};
}

std::optional<Sha256> Name::digest() const {
  return kind == Kind::manifest || kind == Kind::blob ? digest_from(reference) : std::nullopt;
}

Url Name::beside(std::string_view collection, const Sha256& sha256) const {
  return Url::parse(fmt::format("{}/{}/{}", repository, collection, digest_text(sha256))).value();
}

std::string digest_text(const Sha256& sha256) { return std::string(digest_prefix) + sha256.hex(); }

std::optional<Sha256> digest_from(std::string_view text) {
  return text.starts_with(digest_prefix) ? Sha256::from_hex(text.substr(digest_prefix.size()))
                                         : std::nullopt;
}

std::string url_behind(std::string_view target) {
  if (!target.starts_with(api_root)) return "";
  std::string_view rest = target.substr(api_root.size());
  std::string host = query_value(cut(target, '?').second, "ns");
  if (const auto [first, others] = cut(rest, '/');
      host.empty() && first.find('.') != npos && first.find('?') == npos) {
    host = first;
    rest = others;
  }
  if (host.empty() || host == "docker.io") host = docker_hub;
  return fmt::format("https://{}{}{}", percent_encode(host, ":"), api_root, rest);
}

}  // namespace mm::oci
