#include <fmt/format.h>

#include <deque>
#include <set>

#include "cli/commands/commands.h"
#include "cli/download.h"
#include "cli/map_file.h"
#include "common/disk.h"
#include "common/encoding.h"
#include "common/url_syntax.h"
#include "server/formats/inspect.h"
#include "server/formats/names.h"

namespace mm::cli {
namespace {

// Upstream cannot choose the path, and an escaped slash cannot lead out of the folder.
Result<fs::path> destination_of(const std::string& what, const std::string& output) {
  std::error_code absent;
  if (!output.empty() && !output.ends_with('/') && !fs::is_directory(output, absent))
    return fs::path(output);
  if (const std::optional<Sha256> hash = as_hash(what)) return fs::path(output) / hash->hex();
  const Result<Url> url = Url::parse(what);
  if (!url) return url.error();
  const std::string name = fs::path(percent_decode(url->path())).filename();
  if (name.empty() || name == "." || name == ".." || has_control_character(name)) {
    return Error{Errc::invalid, "the URL does not end in a file's name", "give one with -o"};
  }
  return fs::path(output) / name;
}

Result<void> copy_to_output(const fs::path& path, std::uint64_t size) {
  const Result<File> file = File::open(path);
  if (!file) return file.error();
  MM_TRY(file->for_each_block({0, size}, [](std::string_view block) {
    std::ignore = std::fwrite(block.data(), 1, block.size(), stdout);
  }));
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return {};
  return disk_error(errno, "write", "standard output");
}

// The file's name in its URL, which says more about the format than the user's name for it.
std::string name_of(const Download& download) {
  const Result<Url> url = Url::parse(download.what);
  return url ? formats::file_name_of(*url) : download.file.filename().string();
}

Result<void> validate(const fs::path& file, const std::string& name,
                      const formats::OpenCompanion& open) {
  const Result<formats::SharedSource> source = formats::open_source(file);
  const Result<formats::Report> report =
      source ? formats::inspect(**source, name, open) : source.error();
  if (!report) return report.error();
  if (report->verdict() != formats::Verdict::invalid) return {};
  const auto is_fault = [](const formats::Problem& problem) {
    return problem.fault != formats::Fault::doubt;
  };
  return Error{Errc::unprocessable,
               fmt::format("{} is invalid: {}", name,
                           std::ranges::find_if(report->problems, is_fault)->text),
               "use a source that has a sound copy"};
}

void validate_if_asked(const Arguments& arguments, Download& download) {
  if (!arguments.has("--validate")) return;
  download.check = [name = name_of(download)](const fs::path& whole) {
    return validate(whole, name, {});
  };
}

struct Member {
  Download download;
  bool is_required = true;
  std::optional<Downloaded> got;
};

// Some companions are named after the main file, so their names follow its local name.
Result<std::vector<Member>> companions_beside(const Download& download) {
  using Companions = Result<std::vector<formats::Companion>>;
  const Result<Url> url = Url::parse(download.what);
  if (!url)
    return Error{Errc::invalid, "companions are found beside a URL", "give the URL, not the hash"};
  const Result<formats::SharedSource> source = formats::open_source(download.file);
  const Companions there =
      source ? formats::companions_of(**source, name_of(download)) : source.error();
  const Companions here =
      there ? formats::companions_of(**source, download.file.filename()) : there;
  if (!here) return here.error();
  std::vector<Member> members;
  for (std::size_t at = 0; at < there->size(); ++at) {
    const Result<Url> beside = formats::url_beside(*url, (*there)[at].name);
    if (!beside) return beside.error();
    const std::string& name = (here->size() == there->size() ? *here : *there)[at].name;
    members.push_back({{beside->str(), download.file.parent_path() / name}, (*there)[at].required});
  }
  return members;
}

Result<void> fetch_set(const Arguments& arguments, const Downloader& downloader,
                       std::deque<Member>& set) {
  std::set<fs::path> seen = {set.front().download.file};
  for (std::size_t at = 0; at < set.size(); ++at) {
    Member& member = set[at];
    const Result<Downloaded> got = downloader.fetch(member.download);
    if (!got && (member.is_required || got.error().code != Errc::upstream_refused))
      return got.error();
    if (got) member.got = *got;
    if (!got || !arguments.has("--with-companions")) continue;
    Result<std::vector<Member>> companions = companions_beside(member.download);
    if (!companions) return companions.error();
    for (Member& companion : *companions) {
      validate_if_asked(arguments, companion.download);
      if (seen.insert(companion.download.file).second) set.push_back(companion);
    }
  }
  if (!arguments.has("--validate") || set.size() == 1) return {};
  const fs::path& first = set.front().download.file;
  Result<void> valid =
      validate(first, first.filename(), formats::companions_in(fs::absolute(first).parent_path()));
  for (const Member& member : set) {
    if (!valid && member.got && !member.got->was_complete)
      MM_TRY(Disk().remove(member.download.file));
  }
  return valid;
}

Result<Download> download_of(const Arguments& arguments, const std::string& output) {
  Download download{.what = arguments.one("URL"), .sha256 = as_hash(arguments.one("--sha256"))};
  if (arguments.has("--sha256") && !download.sha256) {
    return Error{Errc::invalid, "--sha256 is not 64 hexadecimal digits",
                 "copy the hash that sha256sum prints"};
  }
  const Result<fs::path> file = destination_of(download.what, output);
  if (!file) return file.error();
  download.file = *file;
  validate_if_asked(arguments, download);
  return download;
}

// Nothing is written before all of it has passed the checks.
Result<Exit> get_to_output(const Arguments& arguments, const Downloader& downloader) {
  const Result<TemporaryFolder> folder = TemporaryFolder::make();
  const Result<Download> download =
      folder ? download_of(arguments, folder->path() / "download") : folder.error();
  const Result<Downloaded> got = download ? downloader.fetch(*download) : download.error();
  if (!got) return got.error();
  MM_TRY(copy_to_output(download->file, got->size));
  return Exit::success;
}

Result<Exit> get(const Arguments& arguments) {
  const Result<Downloader> downloader =
      Downloader::open(arguments, as_hash(arguments.one("URL")).has_value());
  if (!downloader) return downloader.error();
  const std::string output = arguments.one("-o,--output");
  if (output == "-" && !arguments.has("--with-companions"))
    return get_to_output(arguments, *downloader);
  if (output == "-")
    return Error{Errc::invalid, "companions need a folder", "name a file or a folder with -o"};
  const Result<Download> download = download_of(arguments, output);
  if (!download) return download.error();
  std::deque<Member> set = {{*download}};
  MM_TRY(fetch_set(arguments, *downloader, set));

  Json files = Json::array();
  for (const Member& member : set) {
    if (!member.got) continue;
    const std::string file = member.download.file;
    const Downloaded& got = *member.got;
    if (got.was_complete) print_note(file + " is complete already, and is skipped");
    if (!arguments.wants_json()) print_line(fmt::format("{}  {}", got.sha256.hex(), file));
    files.push_back({{"file", file},
                     {"sha256", got.sha256.hex()},
                     {"size", got.size},
                     {"received", got.received},
                     {"skipped", got.was_complete}});
  }
  Json result = files.front();
  result["also"] = Json(files.begin() + 1, files.end());
  if (arguments.wants_json()) print_json(result);
  return Exit::success;
}

}  // namespace

Command get_command() {
  return {.name = "get",
          .summary = "Download a file whole and checked, or not at all",
          .example = "modelmirror get https://example.com/a.onnx -o models/a.onnx --sha256 HASH",
          .scope = Scope::client,
          .parameters = {{"URL", "", "A URL, or the SHA-256 of a file that the mirror has", true},
                         {"-o,--output", "FILE",
                          "A file, a folder, or - (default: the URL's own name)"},
                         {"--sha256", "HASH", "The hash that the file must have"},
                         {"--validate", "", "Refuse a model that is cut off or broken"},
                         {"--with-companions", "",
                          "Put the files that it names, such as its weights, beside it"},
                         {"--direct", "", "Use no mirror, even if one is named or running"}},
          .run = get};
}

}  // namespace mm::cli
