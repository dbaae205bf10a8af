#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/named_enum.h"
#include "common/url.h"

namespace mm {

// What users call the thing that the mirror keeps under a key.
struct KnownName {
  enum class Kind : std::uint8_t { file, revision, image, repository, object, reply };

  Kind kind = Kind::file;
  std::string name;   // "ghcr.io/acme/tiny:v1"
  std::string part;   // Tells apart the things of one name, such as "pack 1a2b3c4d5e6f".
  std::string model;  // The whole, in all of its versions: "ghcr.io/acme/tiny".
  std::string host;   // With any unusual port. Empty if the key is not a URL.

  // The name and the part, for one line of text.
  [[nodiscard]] std::string str() const;
};
BOOST_DESCRIBE_ENUM(KnownName::Kind, file, revision, image, repository, object, reply)

// `key` is a URL, a revision's name, or any other text, which is then its own name. A reply's
// made-up URL lacks the method and the query, which `request` gives: see ReplyKey::name().
KnownName known_name(std::string_view key, std::string_view request = "");
KnownName known_name_of(const Url& url, std::string_view request = "");

// The name of the repository that is cloned from this URL.
std::string repository_model(const Url& clone_url);
// "docker.io" for the hosts of Docker Hub, and any other host as it is.
std::string known_host(std::string_view host);

}  // namespace mm
