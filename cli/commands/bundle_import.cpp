#include <fmt/format.h>

#include <set>

#include <array>
#include <map>
#include "cli/commands/bundle_format.h"
#include "cli/commands/commands.h"
#include "cli/map_editor.h"
#include "cli/map_file.h"
#include "cli/progress.h"
#include "cli/tar.h"
#include "cli/upload.h"
#include "common/encoding.h"
#include "common/json.h"
#include "config/fields.h"
#include "config/map_text.h"
#include "config/reply_files.h"
#include "server/mirror/map/mapping_record.h"
#include "server/policy/map_review.h"

namespace mm::cli {
namespace {

struct Unpacked {
  std::map<std::string_view, std::string> texts;  // The members that are not files.
  std::set<Sha256> files;
  std::uint64_t bytes = 0;

  // Empty if there is no such member.
  [[nodiscard]] std::string text(std::string_view name) const {
    return texts.contains(name) ? texts.at(name) : "";
  }
};

constexpr std::array text_members = {bundled_checksums, bundled_map, bundled_records};

Result<std::string> read_member(TarReader& tar, std::uint64_t limit) {
  std::string text;
  while (text.size() <= limit) {
    const Result<std::string_view> piece = tar.read();
    if (!piece) return piece.error();
    if (piece->empty()) break;
    text += *piece;
  }
  return text;
}

Result<void> unpack_reply(TarReader& tar, const fs::path& folder) {
  const Result<std::string> body = read_member(tar, max_reply_size);
  return body ? write_reply_file(folder, *body) : body.error();
}

// The mirror checks each file against the hash that names it.
Result<Unpacked> upload_files(const AdminClient& admin, const File& file,
                              const fs::path& reply_folder) {
  const Result<FileStatus> status = file.status();
  if (!status) return status.error();
  TarReader tar(file);
  Progress progress(file.path().filename());
  Unpacked unpacked;
  const auto read = [&] {
    Result<std::string_view> piece = tar.read();
    if (piece) progress.update(unpacked.bytes += piece->size(), status->size);
    return piece;
  };
  while (true) {
    const Result<std::optional<TarReader::Member>> member = tar.next();
    if (!member) return member.error();
    if (!*member) return unpacked;
    const std::string& name = (*member)->name;
    if (const auto* known = std::ranges::find(text_members, name); known != text_members.end()) {
      const Result<std::string> text = read_member(tar, max_map_size);
      if (!text) return text.error();
      unpacked.texts[*known] = *text;
    } else if (name.starts_with(bundled_replies)) {
      MM_TRY(unpack_reply(tar, reply_folder));
    } else if (const auto hash = Sha256::from_hex(
                   name.starts_with(bundled_files) ? name.substr(bundled_files.size()) : "")) {
      const Result<void> uploaded = admin.upload(*hash, (*member)->size, read);
      if (!uploaded) return located(name, uploaded.error());
      unpacked.files.insert(*hash);
    }
  }
}

Result<UrlMap> checked_map(const Unpacked& unpacked, const fs::path& reply_folder) {
  const std::string text = unpacked.text(bundled_map);
  if (text.empty()) {
    return Error{Errc::unprocessable, fmt::format("the bundle has no {}", bundled_map),
                 "make it with: modelmirror bundle export"};
  }
  if (unpacked.texts.contains(bundled_checksums) &&
      unpacked.text(bundled_checksums) != bundle_checksums(text, unpacked.text(bundled_records))) {
    return Error{Errc::unprocessable,
                 fmt::format("the bundle is damaged: its map or its snapshots do not match its {}",
                             bundled_checksums),
                 "copy or export it again"};
  }
  Result<UrlMap> map = parse_url_map(text);
  if (!map) return located("the bundle's map", map.error());
  for (auto& [name, reply] : map->replies) {
    if (!reply.text) reply.file = reply_folder / reply.sha256.hex();
    if (!body_of(reply))
      return Error{Errc::unprocessable, "the bundle lacks the reply to " + shown(reply.key.url),
                   "copy or export it again"};
  }
  return map;
}

// Until its mapping is recorded, a file is a cache entry, which a later one may have evicted.
Result<void> check_all_stored(const AdminClient& admin, const Unpacked& unpacked) {
  for (const Sha256& sha256 : unpacked.files) {
    const Result<bool> is_stored = has_blob(admin, sha256);
    if (!is_stored) return is_stored.error();
    if (*is_stored) continue;
    return Error{Errc::no_space,
                 fmt::format("the mirror has no room for the bundle's {}, so nothing is recorded",
                             format_size(unpacked.bytes)),
                 "raise --max-size, lower --min-free, or remove mappings"};
  }
  return {};
}

Result<void> file_records(const AdminClient& admin, const std::string& text) {
  if (text.empty()) return {};
  const Result<Json> commits = parse_json(text);
  if (!commits) return located(bundled_records, commits.error());
  for (const auto& commit : commits->items()) {
    for (const Json& record : commit.value())
      MM_TRY(admin.call("POST", "/snapshots/" + percent_encode(commit.key()), record));
  }
  return {};
}

// A mirror holds each reply as a mapping, with the body in its store.
Result<void> upload_replies(const AdminClient& admin, UrlMap& map, Unpacked& unpacked) {
  for (const auto& [name, reply] : map.replies) {
    const Result<std::string> body = body_of(reply);
    if (!body) return body.error();
    std::string_view unsent = *body;
    const auto read = [&] { return Result<std::string_view>(std::exchange(unsent, {})); };
    MM_TRY(admin.upload(reply.sha256, reply.size, read));
    unpacked.files.insert(reply.sha256);
  }
  map.map_replies();
  return {};
}

struct Changes {
  std::vector<Mapping> mappings;              // Those that the mirror or the file lacks.
  std::vector<std::optional<Item>> replaced;  // The mapping that each one replaces, if any.
};

Result<Changes> changes_for(const MapEditor& editor, const UrlMap& map, const Unpacked& unpacked) {
  Changes changes;
  for (const auto& [url, mapping] : map.mappings.items()) {
    if (!mapping->snapshot && !(mapping->sha256 && unpacked.files.contains(*mapping->sha256))) {
      return Error{Errc::unprocessable, "the bundle lacks the file of " + shown(mapping->url),
                   "copy or export it again"};
    }
    const Result<std::optional<Item>> present = editor.find(mapping->url);
    if (!present) return present.error();
    const std::string before = *present ? pin_of((*present)->mapping) : "";
    if (before == pin_of(*mapping) && (*present)->mapping.reply == mapping->reply) continue;
    if (!before.empty()) print_note(fmt::format("{} was pinned to {}", shown(*mapping), before));
    changes.mappings.push_back(*mapping);
    changes.replaced.push_back(*present);
  }
  return changes;
}

Result<void> take_back(const MapEditor& editor, const Mapping& mapping,
                       const std::optional<Item>& replaced) {
  const Result<std::optional<Item>> present = editor.find(mapping.url);
  if (!present) return present.error();
  if (!*present || pin_of((*present)->mapping) != pin_of(mapping)) return {};
  if (!replaced) {
    MM_TRY(editor.admin().call("DELETE", "/mappings/" + (*present)->id));
    return {};
  }
  if (has_secrets(replaced->mapping))
    return Error{Errc::invalid, "the mirror does not give its secrets back", "add it again"};
  return editor.record({replaced->mapping});
}

// The mirror takes the mappings one by one and may refuse any, so a failure undoes them all.
Result<void> record_in_mirror(const MapEditor& editor, const Changes& changes) {
  Result<void> recorded = editor.record(changes.mappings);
  for (std::size_t at = 0; !recorded && at < changes.mappings.size(); ++at) {
    const Result<void> undone = take_back(editor, changes.mappings[at], changes.replaced[at]);
    if (!undone) {
      print_note(fmt::format("{} may have kept the bundle's pin: {}", shown(changes.mappings[at]),
                             undone.error().message()));
    }
  }
  return recorded;
}

Result<void> record(const MapEditor& editor, const UrlMap& map, const std::string& text,
                    const Changes& changes) {
  if (!editor.has_file()) {
    if (!map.rules.empty())
      print_note("the bundle's rules are not in force; --map FILE writes them out");
    if (map.policy) print_note("the bundle's policy is not in force; --map FILE writes it out");
    return record_in_mirror(editor, changes);
  }
  for (const auto& [url, mapping] : map.mappings.items()) MM_TRY(editor.fetch({*mapping}));
  return edit_file(editor.file(), [&](std::string_view own) -> Result<std::string> {
    MM_TRY(copy_bodies_to(reply_folder_of(editor.file()), map.replies));
    if (own.empty()) return text;
    Result<std::string> pinned = with_mappings(own, changes.mappings);
    if (pinned) pinned = with_replies(*pinned, map.replies);
    if (pinned && map.policy) pinned = with_policy(*pinned, *map.policy);
    return pinned ? with_rules(*pinned, map.rules) : pinned;
  });
}

Result<Exit> bundle_import(const Arguments& arguments) {
  const Result<File> file = File::open(arguments.one("FILE"));
  if (!file) return Error{Errc::invalid, file.error().cause, "name a bundle"};
  const Result<MapEditor> editor = MapEditor::open(arguments);
  const Result<TemporaryFolder> bodies = editor ? TemporaryFolder::make() : editor.error();
  Result<Unpacked> unpacked =
      bodies ? upload_files(editor->admin(), *file, bodies->path()) : bodies.error();
  if (!unpacked) return unpacked.error();
  Result<UrlMap> map = checked_map(*unpacked, bodies->path());
  if (map && !editor->has_file()) MM_TRY(upload_replies(editor->admin(), *map, *unpacked));
  const Result<Changes> changes = map ? changes_for(*editor, *map, *unpacked) : map.error();
  if (!changes) return changes.error();
  MM_TRY(check_all_stored(editor->admin(), *unpacked));
  MM_TRY(file_records(editor->admin(), unpacked->text(bundled_records)));
  MM_TRY(record(*editor, *map, unpacked->text(bundled_map), *changes));
  const std::size_t count = map->mappings.items().size();
  if (arguments.wants_json()) {
    print_json(
        {{"mappings", count}, {"files", unpacked->files.size()}, {"bytes", unpacked->bytes}});
  } else {
    print_line(fmt::format("imported {} mappings and {} verified files ({})", count,
                           unpacked->files.size(), format_size(unpacked->bytes)));
  }
  return Exit::success;
}

}  // namespace

Command bundle_import_command() {
  return {.name = "bundle import",
          .summary = "Verify and store a bundle's files, and add its mappings",
          .example = "modelmirror bundle import models.tar --map url_map.json",
          .scope = Scope::client,
          .parameters = {{"FILE", "", "The tar that bundle export wrote", true},
                         {"--map", "FILE",
                          "Put its mappings and rules in this file, and not in the mirror"}},
          .run = bundle_import};
}

}  // namespace mm::cli
