#pragma once

#include <map>
#include <span>
#include <string>

#include "common/result.h"

namespace mm::git {

struct Ref {
  std::string id;
  std::string peeled;  // What an annotated tag leads to.
  std::string target;  // Of a symbolic ref.

  bool operator==(const Ref&) const = default;
};

using Refs = std::map<std::string, Ref, std::less<>>;  // By name, so HEAD comes first.

// From the response to ls-refs.
Result<Refs> refs_in_response(std::string_view body);
// A lock has the lines of that response, without their framing.
Result<Refs> refs_in_text(std::string_view text);
std::string text_of(const Refs& refs);

// The response to ls-refs. Without prefixes, it has every ref.
std::string listing_of(const Refs& refs, std::span<const std::string> prefixes);
// The response to a client's first request. Only version 0 has the refs in it.
std::string advertisement_of(const Refs& refs, int version);

// Puts a branch or a tag at a commit. A name that is neither becomes a branch.
void set_ref(Refs& refs, std::string_view name, const std::string& commit);

// "sha1" or "sha256"
std::string_view format_of(std::string_view id);

bool is_annotated_tag(const Refs::value_type& item);

}  // namespace mm::git
