#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/url.h"
#include "server/protocols/git/refs.h"

namespace mm::git {

// Git reads by POST, so the mirror makes up a URL for each thing that it stores of a repository:
//
//   REPOSITORY/modelmirror-refs[?prefix=…]      the response to ls-refs
//   REPOSITORY/modelmirror-pack/OPTIONS/IDS     the response to a fetch
struct Name {
  enum class Kind : std::uint8_t { advertisement, upload_pack, refs, pack };

  Kind kind = Kind::advertisement;
  std::string repository;

  static std::optional<Name> parse(const Url& url);
};

// The URL that a client clones, in the one spelling that the mirror uses.
std::string repository_at(const Url& clone_url);
// Starts each of the repository's made-up URLs.
std::string stored_prefix(std::string_view repository);

// With an empty prefix: HEAD, the branches and the tags. Empty if the URL would be too long.
std::optional<Url> refs_url(std::string_view repository, std::string_view prefix = "");

struct PackName {
  std::string repository;
  std::set<std::string> wants;
  std::set<std::string> haves;  // It leaves out what these commits lead to.
  std::uint64_t depth = 0;      // 0 for all of the history.
  std::string filter;
  bool has_tags = false;  // With the annotated tags that point into it.
  std::string tags_hash;  // Of all annotated tags, where the wants do not settle which those are.

  static std::optional<PackName> parse(const Url& url);
  // Makes the name depend on the tags that the pack will have, so that a new tag makes a new pack.
  void settle_tags(const Refs& refs);
  // A URL has room for only so many wants, so there may be several.
  [[nodiscard]] std::vector<Url> urls() const;
  [[nodiscard]] bool wants_all_tags(const Refs& refs) const;
  // Whether this pack has every object that the other has.
  [[nodiscard]] bool covers(const PackName& other, const Refs& refs) const;
};

}  // namespace mm::git
