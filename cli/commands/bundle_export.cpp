#include <fmt/format.h>

#include "cli/batch.h"
#include "cli/commands/bundle_format.h"
#include "cli/commands/bundle_map.h"
#include "cli/commands/commands.h"
#include "cli/map_editor.h"
#include "cli/part_file.h"
#include "cli/tar.h"
#include "cli/upload.h"
#include "common/crypto.h"
#include "common/json.h"
#include "config/fields.h"
#include "config/reply_files.h"
#include "server/policy/secrets.h"

namespace mm::cli {
namespace {

struct Contents {
  std::vector<Mapping> mappings;
  std::map<Sha256, std::uint64_t> sizes;
  std::uint64_t bytes = 0;
  Json records = Json::object();

  void add(const Sha256& sha256, std::uint64_t size) {
    if (sizes.emplace(sha256, size).second) bytes += size;
  }
};

Error private_file(std::string_view name) {
  return {Errc::denied, fmt::format("{} is private, so it cannot be bundled", name),
          "leave it out of the map"};
}

Result<void> add_snapshot(const AdminClient& admin, const Mapping& snapshot, Contents& contents) {
  const Result<Json> records = admin.list("/snapshots/" + pin_of(snapshot));
  const Result<Json> stored = records ? admin.call("POST", "/fetches", json_of(snapshot)) : records;
  if (!stored) return stored.error();
  for (const Json& record : *records) {
    contents.add(Sha256::from_hex(text_of(record, "sha256")).value_or(Sha256()),
                 record.value("size", std::uint64_t{0}));
  }
  for (const Json& file : stored->at("files")) {
    if (contents.sizes.contains(Sha256::from_hex(text_of(file, "sha256")).value_or(Sha256())))
      continue;
    return private_file(text_of(file, "url"));
  }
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

// A bundle that lacks a file would fail where nothing can be fetched, so all must be there.
Result<Contents> gather(const MapEditor& editor, unsigned threads) {
  const Result<std::vector<Item>> items = editor.items();
  if (!items) return items.error();
  if (items->empty() && editor.map().replies.empty())
    return Error{Errc::not_found, "there are no mappings to bundle", "name a map with --map"};
  for (const Item& item : *items) MM_TRY(check_url(item));
  std::vector<Result<Stored>> files(items->size());
  in_parallel(editor.admin(), items->size(), threads,
              [&](std::size_t at) { files[at] = editor.fetch((*items)[at]); });
  Contents contents;
  for (std::size_t at = 0; at < files.size(); ++at) {
    if (!files[at]) return located((*items)[at].name(), files[at].error());
    contents.mappings.push_back(pinned_to((*items)[at].mapping, *files[at]));
    if (contents.mappings.back().snapshot) {
      MM_TRY(add_snapshot(editor.admin(), contents.mappings.back(), contents));
      continue;
    }
    // The mirror gives out by hash only what needs no credentials.
    const Result<bool> is_public = has_blob(editor.admin(), files[at]->sha256);
    if (!is_public) return is_public.error();
    if (!*is_public) {
      return Error{
          Errc::denied,
          (*items)[at].name() + " is private, or has been evicted, so it cannot be bundled",
          "leave it out of the map, or raise --max-size"};
    }
    contents.add(files[at]->sha256, files[at]->size);
  }
  return contents;
}

Result<void> write_tar(const MapEditor& editor, const File& file, std::string_view map,
                       const Contents& contents) {
  TarWriter tar(file);
  const auto add_text = [&](std::string_view name, std::string_view text) -> Result<void> {
    MM_TRY(tar.begin(std::string(name), text.size()));
    return tar.write(text);
  };
  const std::string records = contents.records.empty() ? "" : dump_json(contents.records);
  MM_TRY(add_text(bundled_checksums, bundle_checksums(map, records)));
  MM_TRY(add_text(bundled_map, map));
  if (!records.empty()) MM_TRY(add_text(bundled_records, records));
  std::set<Sha256> bodies;
  for (const auto& [name, reply] : editor.map().replies) {
    if (reply.text || !bodies.insert(reply.sha256).second) continue;
    const Result<std::string> body = body_of(reply);
    if (!body) return body.error();
    MM_TRY(add_text(std::string(bundled_replies) + reply.sha256.hex(), *body));
  }
  Progress progress("bundle");
  std::uint64_t done = 0;
  for (const auto& [sha256, size] : contents.sizes) {
    Hasher hasher(Algorithm::sha256);
    MM_TRY(tar.begin(std::string(bundled_files) + sha256.hex(), size));
    MM_TRY(editor.admin().read("/api/v1/blobs/" + sha256.hex(), [&](std::string_view piece) {
      hasher.update(piece);
      progress.update(done += piece.size(), contents.bytes);
      return tar.write(piece);
    }));
    if (hasher.sha256() != sha256) {
      return Error{Errc::wrong_bytes, fmt::format("the stored file {} is damaged", sha256.hex()),
                   "run: modelmirror verify --repair"};
    }
  }
  return tar.finish();
}

Result<Exit> bundle_export(const Arguments& arguments) {
  const std::string file = arguments.one(arguments.has("FILE") ? "FILE" : "-o,--output");
  if (file.empty())
    return Error{Errc::invalid, "the bundle has no name", "give one, such as models.tar"};
  const Result<unsigned> threads = parallelism(arguments);
  const Result<MapEditor> editor = threads ? MapEditor::open(arguments) : threads.error();
  const Result<Contents> contents = editor ? gather(*editor, *threads) : editor.error();
  const Result<std::string> map =
      contents ? map_for_bundle(*editor, contents->mappings) : contents.error();
  Result<PartFile> part = map ? PartFile::open(file) : map.error();
  if (!part) return part.error();
  MM_TRY(part->restart(""));
  MM_TRY(write_tar(*editor, part->file(), *map, *contents));
  MM_TRY(part->publish());
  if (arguments.wants_json()) {
    print_json({{"file", file},
                {"mappings", contents->mappings.size()},
                {"files", contents->sizes.size()},
                {"bytes", contents->bytes}});
  } else {
    print_line(fmt::format("{} holds {} mappings and {} files ({})", file,
                           contents->mappings.size(), contents->sizes.size(),
                           format_size(contents->bytes)));
  }
  return Exit::success;
}

}  // namespace

Command bundle_export_command() {
  return {.name = "bundle export",
          .summary = "Write one tar of a map and its files, fetching those that are not stored",
          .example = "modelmirror bundle export models.tar --map url_map.json",
          .scope = Scope::client,
          .parameters = {{"FILE", "", "The tar to write"},
                         {"-o,--output", "FILE", "The same"},
                         map_parameter,
                         parallel_parameter},
          .run = bundle_export};
}

}  // namespace mm::cli
