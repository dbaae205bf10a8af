#include "server/protocols/git/names.h"

#include <fmt/ranges.h>
#include <algorithm>

#include <span>
#include "common/encoding.h"
#include "common/sha256.h"
#include "common/text.h"
#include "server/protocols/commit.h"

namespace mm::git {
namespace {

constexpr std::string_view refs_suffix = "/modelmirror-refs";
constexpr std::string_view pack_infix = "/modelmirror-pack/";
constexpr std::size_t longest_repository = 1024;
constexpr std::size_t tags_hash_length = 16;
constexpr std::size_t wants_per_url = 150;
constexpr std::ptrdiff_t haves_per_url = 64;

// Other hosts may know a repository under only one of the two spellings.
std::string usual_spelling(const Url& url, std::string_view path) {
  const std::string_view host = url.host();
  const bool takes_both = host == "github.com" || host == "gitlab.com" || host == "huggingface.co";
  return fmt::format("{}{}{}", url.origin(), path,
                     takes_both && !path.ends_with(".git") ? ".git" : "");
}

}  // namespace

std::optional<Name> Name::parse(const Url& url) {
  const std::string_view path = url.path();
  const auto ending_at = [&](Kind kind, std::size_t end) {
    return end > longest_repository
               ? std::nullopt
               : std::optional(Name{kind, usual_spelling(url, path.substr(0, end))});
  };
  if (url.query() == "service=git-upload-pack" && path.ends_with("/info/refs"))
    return ending_at(Kind::advertisement, path.rfind("/info/"));
  if (path.ends_with("/git-upload-pack")) return ending_at(Kind::upload_pack, path.rfind('/'));
  if (path.ends_with(refs_suffix)) return ending_at(Kind::refs, path.rfind('/'));
  return ending_at(Kind::pack, path.find(pack_infix));
}

std::string repository_at(const Url& clone_url) {
  const std::string_view path = clone_url.path();
  return usual_spelling(clone_url, path.substr(0, path.find_last_not_of('/') + 1));
}

std::string stored_prefix(std::string_view repository) {
  return fmt::format("{}/modelmirror-", repository);
}

std::optional<Url> refs_url(std::string_view repository, std::string_view prefix) {
  const Result<Url> url =
      Url::parse(fmt::format("{}{}{}{}", repository, refs_suffix,
                             prefix.empty() ? "" : "?prefix=", percent_encode(prefix, "/")));
  return url ? std::optional(*url) : std::nullopt;
}

std::optional<PackName> PackName::parse(const Url& url) {
  const std::optional<Name> name = Name::parse(url);
  if (!name || name->kind != Name::Kind::pack) return std::nullopt;
  const auto [options, ids] =
      cut(url.path().substr(url.path().find(pack_infix) + pack_infix.size()), '/');
  PackName pack{.repository = name->repository};
  for (const std::string_view option : split(options, ',')) {
    const auto [word, value] = cut(option, '=');
    if (word == "depth") pack.depth = parse_number(value).value_or(0);
    if (word == "filter") pack.filter = printable(percent_decode(value));
    if (word == "have") pack.haves.emplace(value);
    if (word == "tags") pack.tags_hash = value.substr(0, tags_hash_length);
    pack.has_tags = pack.has_tags || word == "tags";
  }
  for (const std::string_view id : split(ids, ',')) pack.wants.emplace(id);
  if (pack.wants.empty() || !std::ranges::all_of(pack.wants, is_commit) ||
      !std::ranges::all_of(pack.haves, is_commit))
    return std::nullopt;
  return pack;
}

void PackName::settle_tags(const Refs& refs) {
  if (!has_tags) return;
  std::set<std::string> tips = wants;
  for (const Refs::value_type& item : refs) {
    if (is_annotated_tag(item) && wants.contains(item.second.id)) tips.insert(item.second.peeled);
  }
  std::string ids;
  for (const Refs::value_type& item : refs) {
    if (!is_annotated_tag(item)) continue;
    const Ref& ref = item.second;
    if (tips.contains(ref.peeled)) wants.insert(ref.id);
    ids += ref.id;
  }
  tags_hash = depth == 1 || ids.empty() ? "" : Sha256::of(ids).hex().substr(0, tags_hash_length);
}

std::vector<Url> PackName::urls() const {
  std::string start = fmt::format(
      "{}{}{}{}{}{}", repository, pack_infix, depth == 0 ? "full" : fmt::format("depth={}", depth),
      filter.empty() ? "" : ",filter=", percent_encode(filter, ":"), has_tags ? ",tags" : "");
  if (!tags_hash.empty()) start += "=" + tags_hash;
  // With fewer haves, the pack is only larger.
  for (auto have = haves.begin();
       have != haves.end() && std::distance(haves.begin(), have) < haves_per_url; ++have)
    start += ",have=" + *have;
  const std::vector<std::string> ids(wants.begin(), wants.end());
  std::vector<Url> all;
  for (std::span rest(ids); !rest.empty();) {
    const std::span some = rest.first(std::min(rest.size(), wants_per_url));
    all.push_back(Url::parse(fmt::format("{}/{}", start, fmt::join(some, ","))).value());
    rest = rest.subspan(some.size());
  }
  return all;
}

bool PackName::wants_all_tags(const Refs& refs) const {
  return std::ranges::all_of(refs, [&](const Refs::value_type& item) {
    return !is_annotated_tag(item) || wants.contains(item.second.id);
  });
}

bool PackName::covers(const PackName& other, const Refs& refs) const {
  return haves.empty() && std::ranges::includes(wants, other.wants) &&
         (depth == 0 || (other.depth != 0 && depth >= other.depth)) &&
         (filter.empty() || filter == other.filter) &&
         (other.tags_hash.empty() || tags_hash == other.tags_hash || wants_all_tags(refs));
}

}  // namespace mm::git
