#include <fmt/format.h>

#include <set>
#include <span>

#include "cli/batch.h"
#include "cli/commands/bundle_contents.h"
#include "cli/commands/bundle_format.h"
#include "cli/commands/bundle_map.h"
#include "cli/commands/commands.h"
#include "cli/map_editor.h"
#include "cli/part_file.h"
#include "cli/reports.h"
#include "cli/tar.h"
#include "common/crypto.h"
#include "common/json.h"
#include "config/fields.h"
#include "config/reply_files.h"
#include "server/policy/known_name.h"

namespace mm::cli {
namespace {

Result<void> write_tar(const MapEditor& editor, const File& file, std::string_view map,
                       const BundleContents& contents) {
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
  for (const auto& [name, reply] : contents.replies) {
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

void print_omissions(const std::vector<Omission>& omissions) {
  constexpr std::size_t most_listed = 20;
  std::uint64_t bytes = 0;
  for (const Omission& omission : omissions) bytes += omission.size;
  if (!omissions.empty()) {
    print_line(fmt::format("it leaves out {} ({}):", counted(omissions.size(), "URL"),
                           format_size(bytes)));
  }
  for (const Omission& omission :
       std::span(omissions).first(std::min(omissions.size(), most_listed)))
    print_line(fmt::format("  {}: {}", known_name(omission.url).str(), omission.reason));
  if (omissions.size() > most_listed)
    print_line(fmt::format("  and {} more, which --json lists", omissions.size() - most_listed));
}

void print_bundle(const Arguments& arguments, const std::string& file,
                  const BundleContents& contents) {
  if (!arguments.wants_json()) {
    print_line(fmt::format("{} holds {} mappings and {} files ({})", file, contents.mappings.size(),
                           contents.sizes.size(), format_size(contents.bytes)));
    print_omissions(contents.omissions);
    return;
  }
  Json left_out = Json::array();
  for (const auto& [url, size, reason] : contents.omissions)
    left_out.push_back({{"url", url}, {"size", size}, {"reason", reason}});
  print_json({{"file", file},
              {"mappings", contents.mappings.size()},
              {"files", contents.sizes.size()},
              {"bytes", contents.bytes},
              {"left_out", left_out}});
}

// Empty unless the bundle is to have what jobs have used.
std::optional<std::string> traffic_query(const Arguments& arguments) {
  if (!arguments.has("--used") && !arguments.has("--job") && !arguments.has("--since"))
    return std::nullopt;
  return fmt::format("{}&{}", query_parameter("job", arguments.one("--job")),
                     query_parameter("since", arguments.one("--since")));
}

Result<Exit> bundle_export(const Arguments& arguments) {
  const std::string file = arguments.one(arguments.has("FILE") ? "FILE" : "-o,--output");
  if (file.empty())
    return Error{Errc::invalid, "the bundle has no name", "give one, such as models.tar"};
  const Result<unsigned> threads = parallelism(arguments);
  const Result<MapEditor> editor = threads ? MapEditor::open(arguments) : threads.error();
  const Result<BundleContents> contents =
      editor ? gather_bundle(*editor, traffic_query(arguments), *threads) : editor.error();
  const Result<std::string> map =
      contents ? map_for_bundle(*editor, contents->mappings, contents->replies) : contents.error();
  Result<PartFile> part = map ? PartFile::open(file) : map.error();
  if (!part) return part.error();
  MM_TRY(part->restart(""));
  MM_TRY(write_tar(*editor, part->file(), *map, *contents));
  MM_TRY(part->publish());
  print_bundle(arguments, file, *contents);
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
                         {"--used", "", "Also all that jobs have used, mapped or not"},
                         {"--job", "NAME", "Like --used, for this job only"},
                         {"--since", "DURATION", "Like --used, for requests as recent as this"},
                         map_parameter,
                         parallel_parameter},
          .run = bundle_export};
}

}  // namespace mm::cli
