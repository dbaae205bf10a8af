#pragma once

#include "server/protocols/protocol.h"

namespace mm {

// GitHub's files are plain HTTP, except that a file at a commit never changes.
class GitHub final : public Protocol {
 public:
  [[nodiscard]] bool serves(const Url& url) const override;
  [[nodiscard]] bool is_immutable(const Url& url) const override;
};

// Whether the URL is the web page that shows a file, and not the file.
bool is_github_page(const Url& url);

// A branch's zipball has the same bytes as that of its commit, and ends with that commit's id.
bool is_branch_zipball(const Url& url);
Url zipball_at(const Url& url, std::string_view commit);

}  // namespace mm
