#pragma once

#include <optional>
#include <vector>

#include "common/url.h"
#include "server/protocols/commit.h"

namespace mm {

// A URL of a file in a GitHub repository. A branch's name may hold slashes, so where it ends and
// the path begins can only be told from the repository's refs.
class GitHubFile {
 public:
  static std::optional<GitHubFile> parse(const Url& url);

  // False if the URL names a commit, even an abbreviated one.
  [[nodiscard]] bool names_a_ref() const;
  // "https://github.com/OWNER/REPO.git"
  [[nodiscard]] const std::string& repository() const { return repository_; }
  // Every ref that the URL could name starts with one of these prefixes.
  [[nodiscard]] std::vector<std::string> ref_prefixes() const;
  [[nodiscard]] const GitRef* ref_among(const std::vector<GitRef>& refs) const;
  // The same file at a commit. If `ref` is null, the ref's name is assumed to have no slash.
  [[nodiscard]] Result<Url> at_commit(std::string_view commit, const GitRef* ref) const;

 private:
  [[nodiscard]] std::string first_segment() const;

  std::string repository_;
  std::string before_ref_;
  std::vector<std::string> spaces_;  // "refs/heads/", "refs/tags/" or both.
  std::string ref_and_path_;
  std::string query_;  // With its question mark.
};

}  // namespace mm
