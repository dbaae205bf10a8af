#include "cli/commit_pin.h"

#include <fmt/format.h>

#include "server/policy/map_review.h"

namespace mm::cli {
namespace {

constexpr unsigned furthest_back = 5000;

struct Match {
  Url url;
  Stored stored;
};

Result<Sha256> reference_hash(const MapEditor& editor, const Mapping& mapping) {
  if (mapping.sha256) return *mapping.sha256;
  const Result<Stored> branch = editor.sample(mapping.url, std::nullopt);
  if (branch) return branch->sha256;
  if (branch.error().code != Errc::unprocessable) return branch.error();
  const Result<Stored> stored = editor.look_up({mapping});
  if (stored) return stored->sha256;
  return Error{Errc::unprocessable,
               branch.error().cause + ", and no copy is stored to compare a commit with",
               "give the file's --sha256, or the --file itself"};
}

Result<std::vector<Url>> candidates(const MapEditor& editor, const Url& url,
                                    const std::string& query) {
  const Result<Json> commits =
      editor.admin().list(fmt::format("/commits?{}&{}", query_parameter("url", url.str()), query));
  if (!commits) return commits.error();
  std::vector<Url> urls;
  for (const Json& commit : *commits) {
    const Result<Url> candidate = Url::parse(text_of(commit, "url"));
    if (candidate) urls.push_back(*candidate);
  }
  return urls;
}

// Files change seldom, so ever longer steps back still meet the version that is wanted.
Result<Match> find_commit(const MapEditor& editor, const Url& url, const Sha256& sha256,
                          std::string_view commit) {
  std::string first_failure;
  for (unsigned back = 0; back < furthest_back; back += 1 + back / 4) {
    const Result<std::vector<Url>> urls = candidates(
        editor, url,
        commit.empty() ? fmt::format("back={}", back) : query_parameter("commit", commit));
    if (!urls && back == 0) return urls.error();
    if (!urls || urls->empty()) break;
    for (const Url& candidate : *urls) {
      const Result<Stored> stored = editor.sample(candidate, sha256, back == 0);
      if (stored) return Match{candidate, *stored};
      if (stored.error().code != Errc::unprocessable) return stored.error();
      if (first_failure.empty()) first_failure = ": " + stored.error().cause;
    }
    if (!commit.empty()) break;
  }
  return Error{
      Errc::unprocessable,
      fmt::format("found no commit that gives {} for {}{}", sha256.hex(), shown(url),
                  first_failure),
      "name one that has those bytes with --commit, or add the file with another --source"};
}

}  // namespace

Result<std::vector<Mapping>> pin_to_commit(const MapEditor& editor, const Mapping& mapping,
                                           std::string_view commit) {
  const Result<Sha256> reference = reference_hash(editor, mapping);
  const Result<Match> match =
      reference ? find_commit(editor, mapping.url, *reference, commit) : reference.error();
  if (!match) return match.error();

  Mapping old = pinned_to(mapping, match->stored);
  std::erase(old.sources, match->url);
  old.sources.insert(old.sources.begin(), match->url);
  const Result<std::optional<Item>> present = editor.find(match->url);
  if (!present) return present.error();
  if (*present) return std::vector{old};
  return std::vector{old, pinned_to({.url = match->url}, match->stored)};
}

}  // namespace mm::cli
