#include "server/policy/unused_entries.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "config/snapshot.h"
#include "server/policy/entry_names.h"
#include "server/policy/secrets.h"
#include "server/policy/stable_links.h"
#include "server/policy/upstream_errors.h"
#include "server/protocols/adapters.h"
#include "server/protocols/git/git.h"
#include "server/protocols/git/names.h"
#include "server/protocols/oci/names.h"

namespace mm {
namespace {

// A request is known only by its redacted URL.
std::string comparable(const Url& url) {
  return has_secret_query(url.str()) ? without_query(url) + "?" : url.str();
}

// The commit of a snapshot, or the one that a URL is under. Empty for any other URL.
std::string commit_name_of(const Url& url, const std::optional<Snapshot>& snapshot) {
  const std::optional<Resource> path = resource_of(url);
  if (!path) return "";
  if (snapshot) return path->at(snapshot->commit).name();
  return path->is_at_commit() ? path->name() : "";
}

class EntryUse {
 public:
  EntryUse(const UrlMap& map, const Requested& requested, const References& references)
      : map_(map), requested_(requested), references_(references) {
    for (const std::string& text : requested.urls) {
      if (const Result<Url> url = Url::parse(text)) add_request(*url);
    }
    // A file can be asked for by its hash, or by another name.
    for (const auto& [url, sha256] : requested.delivered) {
      if (map.mappings.find(url) == nullptr) hashes_.insert(sha256);
    }
    for (const auto& [url, mapping] : map.mappings.items()) {
      if (is_requested(*mapping)) add_what_follows(*mapping);
    }
  }

  [[nodiscard]] bool has(const Mapping& mapping) const {
    const Url& url = mapping.url;
    if (is_requested(mapping) || commits_.contains(commit_name_of(url, mapping.snapshot)))
      return true;
    if (const std::optional<oci::Name> image = oci::Name::parse(url)) return has_part(*image);
    // A workspace fetches nothing that it has, so only a pack that was sent rules out the others.
    const std::string repository = git_repository_of(url);
    return repositories_.contains(repository) &&
           !(git::PackName::parse(url) && sent_packs_.contains(repository));
  }

  [[nodiscard]] bool has(const RecordedReply& reply) const {
    const ReplyKey& key = reply.key;
    return requested_.replies.contains(key.name()) || linking_.contains(&reply) ||
           (key.method == "GET" && urls_.contains(comparable(key.url))) ||
           repositories_.contains(git_repository_of(key.url));
  }

 private:
  void add_request(const Url& url) {
    urls_.insert(comparable(url));
    // Redacting may have made the query look harmless.
    if (!url.query().empty()) urls_.insert(without_query(url) + "?");
    if (std::string commit = commit_name_of(url, std::nullopt); !commit.empty())
      commits_.insert(std::move(commit));
    // These tell the client the commit of every pinned branch.
    std::optional<Resource> listed = resource_of(url);
    if (listed && listed->kind != Resource::Kind::refs) listed.reset();
    if (const std::optional<git::Name> name = git::Name::parse(url))
      listed = git::hub_branch_of(name->repository);
    if (listed) listed_.insert(listed->repository);

    const std::string repository = git_repository_of(url);
    if (!repository.empty()) repositories_.insert(repository);
    if (git::PackName::parse(url) && map_.mappings.find(url.str()) != nullptr)
      sent_packs_.insert(repository);
  }

  [[nodiscard]] bool is_requested(const Mapping& mapping) const {
    if (mapping.reply) return has(*mapping.reply);
    const auto is_asked = [&](const Url& url) { return urls_.contains(comparable(url)); };
    if (is_asked(mapping.url) || std::ranges::any_of(mapping.sources, is_asked)) return true;
    if (mapping.snapshot) {
      return requested_.revisions.contains(name_of(mapping)) ||
             listed_.contains(resource_of(mapping.url).value_or(Resource()).repository);
    }
    return references_.companions.contains(mapping.url.str()) ||
           (mapping.sha256 && hashes_.contains(*mapping.sha256));
  }

  void add_what_follows(const Mapping& mapping) {
    if (std::string commit = commit_name_of(mapping.url, mapping.snapshot); !commit.empty())
      commits_.insert(std::move(commit));
    if (is_stable_link(mapping.url)) linking_.insert(reply_with_link(map_.replies, mapping.url));
    const std::optional<oci::Name> image = oci::Name::parse(mapping.url);
    if (image && image->kind == oci::Name::Kind::manifest)
      add_parts(*image, mapping.sha256.value_or(Sha256()));
  }

  void add_parts(const oci::Name& image, const Sha256& root) {
    for (std::vector<Sha256> unread = {root}; !unread.empty();) {
      const Sha256 digest = unread.back();
      unread.pop_back();
      if (!parts_.emplace(image.repository, digest).second) continue;
      const auto manifest = references_.manifests.find(digest);
      if (manifest == references_.manifests.end()) {
        unread_images_.insert(image.repository);
        continue;
      }
      for (const oci::Descriptor& blob : manifest->second.blobs)
        parts_.emplace(image.repository, blob.digest);
      for (const oci::Descriptor& member : manifest->second.manifests) {
        if (map_.mappings.find(image.beside("manifests", member.digest).str()) != nullptr)
          unread.push_back(member.digest);
      }
    }
  }

  [[nodiscard]] bool has_part(const oci::Name& name) const {
    const std::optional<Sha256> digest = name.digest();
    return digest && (unread_images_.contains(name.repository) ||
                      parts_.contains({name.repository, *digest}));
  }

  const UrlMap& map_;
  const Requested& requested_;
  const References& references_;
  std::set<std::string> urls_;
  std::set<Sha256> hashes_;
  std::set<std::string> commits_;
  std::set<std::string> listed_;  // Hub repositories.
  std::set<std::string> repositories_;
  std::set<std::string> sent_packs_;  // By repository.
  std::set<std::pair<std::string, Sha256>> parts_;
  std::set<std::string> unread_images_;     // Any of their parts may be needed.
  std::set<const RecordedReply*> linking_;  // The mirror needs them to renew a used link.
};

}  // namespace

MapEntries unused_entries(const UrlMap& map, const Requested& requested,
                          const References& references) {
  const EntryUse use(map, requested, references);
  MapEntries unused;
  for (const auto& [url, mapping] : map.mappings.items()) {
    if (!use.has(*mapping)) unused.mappings.push_back(mapping.get());
  }
  for (const auto& [name, reply] : map.replies) {
    if (!use.has(reply)) unused.replies.push_back(&reply);
  }
  return unused;
}

}  // namespace mm
