#include "cli/change_details.h"

#include <fmt/format.h>

#include <map>
#include <set>
#include <utility>

#include "cli/document_changes.h"
#include "cli/licence.h"
#include "cli/manifests.h"
#include "common/json.h"
#include "common/units.h"
#include "config/map_text.h"
#include "config/reply_files.h"
#include "config/snapshot.h"
#include "server/protocols/adapters.h"
#include "server/protocols/git/refs.h"
#include "server/protocols/oci/names.h"

namespace mm::cli {
namespace {

using FilesByPath = std::map<std::string, Mapping>;
using BlobSizes = std::map<Sha256, std::uint64_t>;

// What a mapping says besides its pin, without secrets.
std::vector<std::string> settings_of(const Mapping& mapping) {
  std::vector<std::string> lines;
  if (mapping.snapshot) {
    for (const std::string& glob : mapping.snapshot->include) lines.push_back("include: " + glob);
  } else {
    for (const Url& source : mapping.sources) lines.push_back("source: " + shown(source));
  }
  Json others = value_of(mapping, "");
  for (const char* field : {"sha256", "size", "commit", "include", "sources", "reply"})
    others.erase(field);
  for (const auto& item : others.items())
    lines.push_back(fmt::format("{}: {}", item.key(), dump_json(item.value())));
  return lines;
}

RecordedReply with_body_if_readable(RecordedReply reply) {
  if (Result<std::string> body = body_of(reply)) reply.text = std::move(*body);
  return reply;
}

std::string in_brackets(const std::optional<std::uint64_t>& size) {
  return size ? fmt::format(" ({})", format_size(*size)) : "";
}

std::optional<std::uint64_t> size_of_files(const FilesByPath& files) {
  std::optional<std::uint64_t> total;
  for (const auto& [path, file] : files) total = total.value_or(0) + file.size.value_or(0);
  return total;
}

std::uint64_t total_of(const BlobSizes& blobs) {
  std::uint64_t total = 0;
  for (const auto& [digest, size] : blobs) total += size;
  return total;
}

// The sizes of a snapshot's files at a commit that is not stored.
FilesByPath with_changes(FilesByPath files, const Json& changes, const Mapping& snapshot) {
  std::vector<std::string> paths;
  for (const Json& change : changes) paths.push_back(text_of(change, "path"));
  paths = included_among(snapshot, std::move(paths));
  const std::set<std::string> included(paths.begin(), paths.end());
  for (const Json& change : changes) {
    const std::string path = text_of(change, "path");
    if (included.contains(path)) files[path].size = count_in(change, "size");
  }
  return files;
}

class ChangeReader {
 public:
  ChangeReader(const MapEditor& editor, const GroupPair& groups, bool may_download)
      : editor_(editor),
        may_download_(may_download),
        before_(groups.first != nullptr ? *groups.first : none_),
        after_(groups.second != nullptr ? *groups.second : none_) {}

  EntryChange read() && {
    const bool is_new = &before_ == &none_;
    const bool is_gone = &after_ == &none_;
    const EntryGroup& either = is_gone ? before_ : after_;
    change_ = {.kind = either.kind, .name = either.name, .state = "changed"};
    if (is_new || is_gone) change_.state = is_new ? "added" : "removed";
    if (!is_new) change_.before = facts_of(before_);
    if (!is_gone) change_.after = facts_of(after_);

    if (either.kind == EntryName::Kind::image && either.mapping != nullptr) add_layers();
    if (before_.mapping != nullptr && after_.mapping != nullptr) {
      if (either.kind == EntryName::Kind::file) add_inside(*before_.mapping, *after_.mapping, "");
      add(changes_in_lines(settings_of(*before_.mapping), settings_of(*after_.mapping)));
    } else if (after_.mapping != nullptr && !after_.mapping->snapshot) {
      add(settings_of(*after_.mapping));
    }
    if (before_.reply != nullptr && after_.reply != nullptr) {
      add(changes_in_reply(with_body_if_readable(*before_.reply),
                           with_body_if_readable(*after_.reply)));
    }
    if (!is_gone) add_parts();
    add_unpinned_files();
    return std::move(change_);
  }

 private:
  void add(const std::vector<std::string>& lines, std::string_view indent = "") {
    for (const std::string& line : lines) change_.details.push_back(std::string(indent) + line);
  }

  [[nodiscard]] Result<Stored> stored(const Mapping& mapping) const {
    return may_download_ ? editor_.fetch({mapping}) : editor_.look_up({mapping});
  }

  [[nodiscard]] EntryChange::Facts facts_of(const EntryGroup& group) const {
    if (group.reply != nullptr) return facts_of(group.kind, *group.reply);
    if (group.mapping == nullptr) return {};
    const Mapping& mapping = *group.mapping;
    EntryChange::Facts facts{.version = pin_of(mapping)};
    if (group.kind == EntryName::Kind::image) return facts;
    // An unpinned file is whatever upstream has, which is no fact of this map's.
    if (facts.version.empty()) return {.version = "unpinned"};
    const Result<Stored> found = stored(mapping);
    if (!mapping.snapshot) {
      facts.size = found ? found->size : mapping.size;
    } else {
      facts.size = size_of_files(files_of(group));
    }
    facts.licence = licence_of(editor_, mapping);
    return facts;
  }

  static EntryChange::Facts facts_of(EntryName::Kind kind, const RecordedReply& reply) {
    if (kind == EntryName::Kind::reply) return {.version = reply.sha256.hex(), .size = reply.size};
    const Result<git::Refs> refs =
        git::refs_in_text(with_body_if_readable(reply).text.value_or(""));
    return {.version = refs && refs->contains("HEAD") ? refs->at("HEAD").id : ""};
  }

  // The files that a snapshot includes, as far as they are pinned or stored.
  [[nodiscard]] FilesByPath files_of(const EntryGroup& group) const {
    FilesByPath stored_files;
    std::vector<std::string> paths;
    const Result<Json> records = editor_.admin().list("/snapshots/" + pin_of(*group.mapping));
    for (const Json& record : records ? *records : Json::array()) {
      const std::optional<Resource> file = resource_of_key(string_in(record, "url"));
      if (!file || file->kind != Resource::Kind::file || count_in(record, "status") != 200)
        continue;
      paths.push_back(file->path());
      stored_files[paths.back()] = {file->url(), Sha256::from_hex(string_in(record, "sha256")),
                                    count_in(record, "size")};
    }
    FilesByPath files;
    for (const std::string& path : included_among(*group.mapping, std::move(paths)))
      files[path] = stored_files[path];
    for (const auto& [path, part] : group.parts) files[path] = *part;
    return files;
  }

  void add_inside(const Mapping& before, const Mapping& after, std::string_view indent) {
    if (!before.sha256 || !after.sha256 || before.sha256 == after.sha256) return;
    const bool has_old = stored(before).has_value();
    if (!has_old || !stored(after)) {
      add({fmt::format("what changed inside is unknown, since the {} file is not stored",
                       has_old ? "new" : "old")},
          indent);
      return;
    }
    const Json diff = editor_.diff({after}, pin_of(before), pin_of(after));
    if (diff.is_object()) add(diff.value("changes", std::vector<std::string>()), indent);
  }

  void add_parts() {
    const auto label_of = [](const Mapping& part) {
      return entry_name_of(part).part + in_brackets(part.size);
    };
    for (const auto& [key, part] : before_.parts) {
      if (!after_.parts.contains(key)) add({"- " + label_of(*part)});
    }
    for (const auto& [key, part] : after_.parts) {
      const auto old = before_.parts.find(key);
      if (old == before_.parts.end()) {
        add({"+ " + label_of(*part)});
        add(settings_of(*part), "    ");
        continue;
      }
      const std::vector<std::string> settings =
          changes_in_lines(settings_of(*old->second), settings_of(*part));
      if (old->second->sha256 == part->sha256 && settings.empty()) continue;
      add({"changed: " + label_of(*part)});
      add_inside(*old->second, *part, "    ");
      add(settings, "    ");
    }
  }

  // A snapshot covers more files than the map has lines for, and the Hub lists them all.
  void add_unpinned_files() {
    if (change_.kind != EntryName::Kind::snapshot || before_.mapping == nullptr ||
        after_.mapping == nullptr || pin_of(*before_.mapping) == pin_of(*after_.mapping))
      return;
    const Result<Json> plan = editor_.admin().call(
        "POST", "/acceptances?dry_run=true&" + query_parameter("commit", pin_of(*after_.mapping)),
        Item{*before_.mapping}.subject());
    const Json files = plan ? member_in(*plan, "changed_files") : Json();
    if (!files.is_array()) add({"the Hub did not say which other files have changed"});
    const FilesByPath old_files = files_of(before_);
    const FilesByPath new_files = files_of(after_);
    for (const Json& file : files) {
      const std::string path = text_of(file, "path");
      if (before_.parts.contains(path) || after_.parts.contains(path)) continue;
      add({fmt::format("{}: {}{}", text_of(file, "change"), path,
                       in_brackets(count_in(file, "size")))});
      if (old_files.contains(path) && new_files.contains(path))
        add_inside(old_files.at(path), new_files.at(path), "    ");
    }
    if (files.is_array() && !old_files.empty() && new_files.empty() && change_.after)
      change_.after->size = size_of_files(with_changes(old_files, files, *after_.mapping));
  }

  [[nodiscard]] Result<oci::Manifest> manifest_at(const oci::Name& image,
                                                  const Sha256& digest) const {
    if (Result<oci::Manifest> manifest = stored_manifest(editor_.admin(), digest)) return manifest;
    MM_TRY(editor_.fetch({{image.beside("manifests", digest), digest}}));
    return stored_manifest(editor_.admin(), digest);
  }

  // Of an index, only the platforms that jobs pull count.
  [[nodiscard]] std::optional<BlobSizes> blobs_of(const oci::Name& image,
                                                  const Result<oci::Manifest>& root,
                                                  const std::set<std::string>& platforms) const {
    if (!root) return std::nullopt;
    BlobSizes blobs;
    for (const oci::Descriptor& blob : root->blobs) blobs.emplace(blob.digest, blob.size);
    for (const oci::Descriptor& member : root->manifests) {
      if (!platforms.contains(member.platform)) continue;
      const Result<oci::Manifest> manifest = manifest_at(image, member.digest);
      if (!manifest) return std::nullopt;
      for (const oci::Descriptor& blob : manifest->blobs) blobs.emplace(blob.digest, blob.size);
    }
    return blobs.empty() ? std::nullopt : std::optional(std::move(blobs));
  }

  void add_layers() {
    const Url& url = (after_.mapping != nullptr ? after_ : before_).mapping->url;
    const oci::Name image = oci::Name::parse(url).value_or(oci::Name());
    std::set<std::string> platforms;
    const auto root_of = [&](const Mapping* tag) -> Result<oci::Manifest> {
      if (tag == nullptr || !tag->sha256) return Error{Errc::not_found};
      Result<oci::Manifest> root = manifest_at(image, *tag->sha256);
      if (!root) return root;
      for (const oci::Descriptor& member : root->manifests) {
        if (editor_.map().mappings.find(image.beside("manifests", member.digest).str()) != nullptr)
          platforms.insert(member.platform);
      }
      return root;
    };
    const Result<oci::Manifest> old_root = root_of(before_.mapping);
    const Result<oci::Manifest> new_root = root_of(after_.mapping);
    const std::optional<BlobSizes> before = blobs_of(image, old_root, platforms);
    const std::optional<BlobSizes> after = blobs_of(image, new_root, platforms);
    if (before && change_.before) change_.before->size = total_of(*before);
    if (after && change_.after) change_.after->size = total_of(*after);
    const auto lines_of = [](const BlobSizes& blobs) {
      std::vector<std::string> lines;
      for (const auto& [digest, size] : blobs)
        lines.push_back(fmt::format("blob {}{}", abbreviated(digest.hex()), in_brackets(size)));
      return lines;
    };
    if (before && after) add(changes_in_lines(lines_of(*before), lines_of(*after)));
  }

  const MapEditor& editor_;
  const bool may_download_;
  const EntryGroup none_{};
  const EntryGroup& before_;
  const EntryGroup& after_;
  EntryChange change_;
};

}  // namespace

EntryChange describe_change(const MapEditor& editor, const GroupPair& groups, bool may_download) {
  return ChangeReader(editor, groups, may_download).read();
}

}  // namespace mm::cli
