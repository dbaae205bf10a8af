#include <fmt/format.h>

#include "cli/commands/commands.h"
#include "cli/download.h"
#include "cli/map_file.h"
#include "common/encoding.h"
#include "common/url_syntax.h"

namespace mm::cli {
namespace {

// Upstream has no say in it, and an escaped slash cannot lead out of the folder.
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

Result<Download> download_of(const Arguments& arguments, const std::string& output) {
  Download download{.what = arguments.one("URL"), .sha256 = as_hash(arguments.one("--sha256"))};
  if (arguments.has("--sha256") && !download.sha256) {
    return Error{Errc::invalid, "--sha256 is not 64 hexadecimal digits",
                 "copy the hash that sha256sum prints"};
  }
  const Result<fs::path> file = destination_of(download.what, output);
  if (!file) return file.error();
  download.file = *file;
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
  if (output == "-") return get_to_output(arguments, *downloader);
  const Result<Download> download = download_of(arguments, output);
  const Result<Downloaded> got = download ? downloader->fetch(*download) : download.error();
  if (!got) return got.error();

  if (got->was_complete)
    print_note(download->file.string() + " is complete already, and is skipped");
  if (arguments.wants_json()) {
    print_json({{"file", download->file.string()},
                {"sha256", got->sha256.hex()},
                {"size", got->size},
                {"received", got->received},
                {"skipped", got->was_complete}});
  } else {
    print_line(fmt::format("{}  {}", got->sha256.hex(), download->file.string()));
  }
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
                         {"--direct", "", "Use no mirror, even if one is named or running"}},
          .run = get};
}

}  // namespace mm::cli
