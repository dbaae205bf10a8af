#pragma once

#include "config/url_map.h"

namespace mm {

// In a mapping's note, this says that its own URL is known to be dead.
constexpr std::string_view dead_link_mark = "[dead link]";

struct Remark {
  bool is_error = false;
  std::string kind;     // "unpinned", "shadowed_rule"…
  std::string subject;  // A URL without secrets, or "rule 3".
  std::string text;
};

// What a reviewer should know about a map that parses. Rules beyond `own_rules` come from presets,
// which a map may well override.
std::vector<Remark> review(const UrlMap& map, std::size_t own_rules);

// Whether the URL names a branch on GitHub, and no source names a commit.
bool follows_a_branch(const Mapping& mapping);

// Whether a source is off GitHub, where no branch can move or take the file with it.
bool has_copy_off_github(const Mapping& mapping);

// The URL, less its query if that holds a secret.
std::string shown(const Url& url);

}  // namespace mm
