#include "cli/commands/bundle_contents.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "cli/batch.h"
#include "cli/upload.h"
#include "config/fields.h"
#include "config/map_text.h"
#include "config/reply_mapping.h"
#include "server/mirror/check/judgement.h"
#include "server/policy/hub_licence.h"
#include "server/policy/secrets.h"
#include "server/protocols/adapters.h"

namespace mm::cli {
namespace {

void add_file(BundleContents& contents, const Sha256& sha256, std::uint64_t size) {
  if (contents.sizes.emplace(sha256, size).second) contents.bytes += size;
}

Sha256 hash_of_item(const Json& item) {
  return Sha256::from_hex(text_of(item, "sha256")).value_or(Sha256());
}

Error private_file(std::string_view name) {
  return {Errc::denied, fmt::format("{} is private, so it cannot be bundled", name),
          "leave it out of the map"};
}

Result<void> add_snapshot(const AdminClient& admin, const Mapping& snapshot,
                          BundleContents& contents) {
  const Result<Json> records = admin.list("/snapshots/" + pin_of(snapshot));
  const Result<Json> stored = records ? admin.call("POST", "/fetches", json_of(snapshot)) : records;
  if (!stored) return stored.error();
  std::set<Sha256> public_hashes;
  for (const Json& record : *records) public_hashes.insert(hash_of_item(record));
  for (const Json& file : stored->at("files")) {
    const Sha256 sha256 = hash_of_item(file);
    if (!public_hashes.contains(sha256) && !contents.sizes.contains(sha256))
      return private_file(text_of(file, "url"));
  }
  for (const Json& record : *records)
    add_file(contents, hash_of_item(record), record.value("size", std::uint64_t{0}));
  contents.records[pin_of(snapshot)] = *records;
  return {};
}

// The URL itself goes into the bundle's map.
Result<void> check_url(const Item& item) {
  if (!item.id.empty() && has_secret_query(item.mapping.url.str())) {
    return Error{Errc::invalid,
                 "the mirror does not give the query of " + shown(item.mapping) + " back",
                 "bundle a map file that has this URL, with --map"};
  }
  if (!has_credential_query(item.mapping.url.str())) return {};
  return private_file(item.name() + ", whose query holds a credential,");
}

Result<void> add_item(const AdminClient& admin, const Item& item, const Result<Stored>& file,
                      BundleContents& contents) {
  if (!file) return located(item.name(), file.error());
  Mapping mapping = pinned_to(item.mapping, *file);
  if (mapping.snapshot) {
    MM_TRY(add_snapshot(admin, mapping, contents));
  } else {
    // The mirror gives out by hash only what needs no credentials.
    const Result<bool> is_public = has_blob(admin, file->sha256);
    if (!is_public) return is_public.error();
    if (!*is_public) {
      return Error{Errc::denied,
                   item.name() + " is private, or has been evicted, so it cannot be bundled",
                   "leave it out of the map, or raise --max-size"};
    }
    add_file(contents, file->sha256, file->size);
  }
  contents.mappings.push_back(std::move(mapping));
  return {};
}

// Appends what the recorded requests have used besides the items.
Result<void> add_used(const AdminClient& admin, const std::string& traffic,
                      std::vector<Item>& items, BundleContents& contents) {
  const Result<Json> made = admin.call("POST", "/locks?" + traffic);
  const Result<UrlMap> used = made ? parse_url_map(map_text(made->at("map"))) : made.error();
  if (!used) return used.error();
  for (const Json& note : made->at("notes")) print_note("warning: " + note.get<std::string>());
  std::set<std::string> mapped;
  for (const Item& item : items) mapped.insert(item.mapping.url.str());
  for (const auto& [url, mapping] : used->mappings.items()) {
    if (!mapped.contains(mapping->url.str())) items.push_back({*mapping});
  }
  for (const auto& [name, reply] : used->replies) {
    if (reply.headers.lists("Cache-Control", "private")) {
      contents.omissions.push_back({reply.key.url.str(), reply.size, "it is private"});
    } else if (!mapped.contains(mapping_of(reply).url.str())) {
      contents.replies.emplace(name, reply);
    }
  }
  for (const Json& rule : made->at("map").at("rules")) {
    contents.omissions.push_back(
        {text_of(rule, "match"), 0, "jobs get it from upstream; record them with: run --lock"});
  }
  return {};
}

// Only a snapshot carries the Hub's description, which has the licence.
void add_licence_omissions(const ModelPolicy& policy, BundleContents& contents) {
  std::set<std::string> described;
  for (const Mapping& mapping : contents.mappings) {
    const std::optional<Resource> revision = resource_of(mapping.url);
    if (revision && mapping.snapshot)
      described.insert({revision->name(), revision->at(mapping.snapshot->commit).name()});
  }
  for (const Mapping& mapping : contents.mappings) {
    if (mapping.snapshot || is_excepted(policy, mapping.url)) continue;
    for (const Resource& revision : revisions_behind(mapping)) {
      if (!described.insert(revision.name()).second) continue;
      contents.omissions.push_back(
          {revision.description().url().str(), 0,
           "the policy needs its licence; map it with: modelmirror add NAME --include README.md"});
    }
  }
}

Result<void> add_stored_omissions(const AdminClient& admin, std::string_view reason,
                                  BundleContents& contents) {
  const Result<Json> artifacts = admin.list("/artifacts");
  if (!artifacts) return artifacts.error();
  std::set<std::string> known;
  for (const Mapping& mapping : contents.mappings) known.insert(mapping.url.str());
  for (const auto& [name, reply] : contents.replies) known.insert(reply.key.url.str());
  for (const Omission& omission : contents.omissions) known.insert(omission.url);
  for (const Json& records : contents.records) {
    for (const Json& record : records) known.insert(text_of(record, "url"));
  }
  for (const Json& artifact : *artifacts) {
    const std::string url = text_of(artifact, "url");
    if (artifact.at("current") != true || !known.insert(url).second) continue;
    contents.omissions.push_back(
        {url, artifact.value("size", std::uint64_t{0}),
         std::string(artifact.at("private") == true ? "it is private" : reason)});
  }
  std::ranges::sort(contents.omissions, [](const Omission& a, const Omission& b) {
    return std::tie(b.size, a.url) < std::tie(a.size, b.url);
  });
  return {};
}

}  // namespace

Result<BundleContents> gather_bundle(const MapEditor& editor,
                                     const std::optional<std::string>& traffic, unsigned threads) {
  const AdminClient& admin = editor.admin();
  Result<std::vector<Item>> items = editor.items();
  if (!items) return items.error();
  const std::size_t mapped = items->size();
  BundleContents contents{.replies = editor.map().replies};
  if (traffic) MM_TRY(add_used(admin, *traffic, *items, contents));
  if (items->empty() && contents.replies.empty()) {
    return traffic
               ? Error{Errc::not_found, "there are no mappings, and no such traffic is recorded",
                       "see the jobs with: modelmirror ls --jobs"}
               : Error{Errc::not_found, "there are no mappings to bundle",
                       "name a map with --map, or bundle what jobs have used with --used"};
  }
  for (const Item& item : *items) MM_TRY(check_url(item));
  std::vector<Result<Stored>> files(items->size());
  in_parallel(admin, items->size(), threads,
              [&](std::size_t at) { files[at] = editor.fetch((*items)[at]); });

  for (std::size_t at = 0; at < files.size(); ++at) {
    const Item& item = (*items)[at];
    const Result<void> added = add_item(admin, item, files[at], contents);
    if (added) continue;
    if (at < mapped || exit_for(added.error()) != Exit::no) return added.error();
    contents.omissions.push_back({item.name(), item.mapping.size.value_or(0), added.error().cause});
  }
  if (const auto& policy = editor.map().policy; policy && policy->licences.is_set())
    add_licence_omissions(*policy, contents);
  MM_TRY(add_stored_omissions(admin,
                              traffic ? "it is not mapped, and the selected jobs did not use it"
                                      : "it is not mapped; --used takes what jobs have used",
                              contents));
  return contents;
}

}  // namespace mm::cli
