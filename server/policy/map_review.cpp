#include "server/policy/map_review.h"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "server/policy/secrets.h"
#include "server/policy/upstream_errors.h"
#include "server/protocols/adapters.h"
#include "server/protocols/github/github.h"
#include "server/protocols/github/github_file.h"

namespace mm {
namespace {

// URLs that a pattern matches, with text for its wildcards that no other pattern would name.
std::vector<Url> witnesses_of(const Pattern& pattern) {
  const std::string text = pattern.str() == "**" ? "*://**" : pattern.str();
  const std::size_t host_at = text.find("://") + 3;
  const std::size_t path_at = std::min(text.find_first_of("/?", host_at), text.size());
  std::vector<Url> witnesses;
  for (const bool is_deep : {false, true}) {
    std::string authority = text.substr(host_at, path_at - host_at);
    std::string target = path_at == text.size() ? "/**" : text.substr(path_at);
    if (authority == "**") authority += is_deep ? ":*" : "";
    boost::replace_all(authority, ":*", is_deep ? ":65531" : ":65532");
    boost::replace_all(authority, "**", is_deep ? "q7.z8.j9" : "q7");
    boost::replace_all(authority, "*", "k6");
    boost::replace_all(target, "**", is_deep ? "q7/z8/j9" : "q7");
    boost::replace_all(target, "*", is_deep ? "k6" : "w5");
    for (const char* scheme : {"http://", "https://"}) {
      const Result<Url> url = Url::parse(fmt::format("{}{}{}", scheme, authority, target));
      if (url && pattern.matches(*url)) witnesses.push_back(*url);
    }
  }
  return witnesses;
}

void review_rule(const UrlMap& map, const Rule& rule, std::vector<Remark>& remarks) {
  const std::vector<Url> witnesses = witnesses_of(rule.match);
  const auto is_reached = [&](const Url& url) { return map.rule_for(url) == &rule; };
  if (witnesses.empty() || std::ranges::any_of(witnesses, is_reached)) return;
  const Rule& earlier = *map.rule_for(witnesses.front());
  remarks.push_back(
      {false, "shadowed_rule", fmt::format("rule {}", &rule - map.rules.data() + 1),
       fmt::format("{} is shadowed by rule {} ({}), and never applies; move it up, or remove it",
                   rule.match.str(), &earlier - map.rules.data() + 1, earlier.match.str())});
}

class MappingReview {
 public:
  MappingReview(const UrlMap& map, std::vector<Remark>& remarks) : map_(map), remarks_(remarks) {}

  void review(const Mapping& mapping) {
    subject_ = shown(mapping.url);
    if (!mapping.sha256 && protocol_for(mapping.url).locking_of(mapping.url) != Locking::by_name)
      warn("unpinned", "it is unpinned; give it a sha256 with: modelmirror map pin");
    if (follows_a_branch(mapping) && !has_copy_off_github(mapping)) {
      warn("branch_url", "it names a branch or a tag, which can move; run: modelmirror map pin");
    }
    const Mapping* twin = mapping.sha256 ? map_.mappings.find_by_pin(*mapping.sha256) : nullptr;
    if (twin != nullptr && twin->size && mapping.size && twin->size != mapping.size) {
      fail("size", shown(twin->url) + " has the same sha256 but another size; correct one of them");
    }
    if (has_credential_query(mapping.url.str()))
      warn("secret", "its query holds a secret, which may expire");
    for (const Url& source : mapping.sources_or_url()) review_source(mapping, source);
  }

 private:
  void review_source(const Mapping& mapping, const Url& source) {
    const std::string name = "the source " + shown(source);
    if (is_github_page(source)) fail("page", name + " is a page; add ?raw=true");
    if (source.path().find("%7BBASE%7D") != std::string_view::npos) {
      fail("placeholder", name + " has {BASE} elsewhere than at its start; move it");
    }
    if (source.path().starts_with("//")) warn("slashes", name + " has a doubled slash");
    if (source != mapping.url && has_credential_query(source.str())) {
      warn("secret", name + " holds a secret, which may expire");
    }
    if (!mapping.sha256) return;
    const Mapping* other = by_source_.emplace(source.str(), &mapping).first->second;
    if (other->sha256 != mapping.sha256) {
      fail("shared_source",
           fmt::format("{} is also that of {}, which has another sha256; correct one of them", name,
                       shown(other->url)));
    }
  }

  void warn(const char* kind, std::string text) {
    remarks_.push_back({false, kind, subject_, std::move(text)});
  }
  void fail(const char* kind, std::string text) {
    remarks_.push_back({true, kind, subject_, std::move(text)});
  }

  const UrlMap& map_;
  std::vector<Remark>& remarks_;
  std::string subject_;
  TextMap<const Mapping*> by_source_;
};

}  // namespace

std::vector<Remark> review(const UrlMap& map, std::size_t own_rules) {
  std::vector<Remark> remarks;
  MappingReview mappings(map, remarks);
  for (const auto& [url, mapping] : map.mappings.items()) {
    if (!mapping->snapshot) mappings.review(*mapping);
  }
  for (const Rule& rule : std::span(map.rules).first(own_rules)) review_rule(map, rule, remarks);
  return remarks;
}

bool follows_a_branch(const Mapping& mapping) {
  const auto names_commit = [](const Url& url) {
    const std::optional<GitHubFile> file = GitHubFile::parse(url);
    return file && !file->names_a_ref();
  };
  return GitHubFile::parse(mapping.url) && !names_commit(mapping.url) &&
         std::ranges::none_of(mapping.sources, names_commit);
}

bool has_copy_off_github(const Mapping& mapping) {
  return std::ranges::any_of(mapping.sources,
                             [](const Url& source) { return !GitHubFile::parse(source); });
}

std::string shown(const Url& url) {
  return has_secret_query(url.str()) ? without_query(url) : url.str();
}

}  // namespace mm
