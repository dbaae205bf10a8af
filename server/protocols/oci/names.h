#pragma once

#include <optional>
#include <span>
#include <string>

#include "common/sha256.h"
#include "common/url.h"

namespace mm::oci {

// The registries that are mirrored by default.
std::span<const std::string_view> usual_registries();
bool is_usual_registry(const Url& url);

// What a URL of the distribution API asks for.
struct Name {
  enum class Kind : std::uint8_t {
    ping,
    token,  // The mirror's own token service.
    manifest,
    blob,
    listing,  // Tags or referrers.
    upload,
  };

  Kind kind = Kind::ping;
  std::string repository;  // "https://ghcr.io/v2/acme/tiny"
  std::string reference;   // A tag or a digest.

  static std::optional<Name> parse(const Url& url);
  [[nodiscard]] bool is_download() const {
    return kind == Kind::manifest || kind == Kind::blob || kind == Kind::listing;
  }
  [[nodiscard]] std::optional<Sha256> digest() const;
  // Another thing of the same repository. `collection` is "manifests" or "blobs".
  [[nodiscard]] Url beside(std::string_view collection, const Sha256& sha256) const;
};

constexpr std::string_view token_path = "/v2/modelmirror-token";

// "sha256:HEX"
std::string digest_text(const Sha256& sha256);
std::optional<Sha256> digest_from(std::string_view text);

// The URL that a request for /v2/… on the mirror itself stands for, unparsed. The registry is in
// ?ns=, or is the first part of the image's name, or else is Docker Hub.
std::string url_behind(std::string_view target);

}  // namespace mm::oci
