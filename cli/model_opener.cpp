#include "cli/model_opener.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "cli/remote_source.h"
#include "server/formats/names.h"

namespace mm::cli {
namespace {

using formats::SharedSource;

// Raw weights may have any name, so their model is looked for among the ONNX files beside them.
std::vector<std::string> onnx_files_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code unreadable;
  for (fs::directory_iterator entry(folder, unreadable); entry != fs::directory_iterator();
       entry.increment(unreadable)) {
    std::string name = entry->path().filename();
    if (formats::has_suffix(name, ".onnx")) names.push_back(std::move(name));
  }
  std::ranges::sort(names);
  return names;
}

Result<Model> open_file(const fs::path& path) {
  const Result<SharedSource> file = formats::open_source(path);
  // A wrong path must not pass for the answer "invalid" or "different".
  if (!file && file.error().code == Errc::not_found) {
    return Error{Errc::invalid, file.error().cause, "give a file, a URL or a SHA-256"};
  }
  if (!file) return file.error();
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  return Model{*file, path.filename(), formats::companions_in(folder), onnx_files_in(folder)};
}

}  // namespace

Result<formats::Report> Model::inspect(formats::InspectOptions options) const {
  options.neighbours = neighbours;
  return formats::inspect(*file, name, open, options);
}

std::optional<Sha256> stored_hash(const std::string& argument) {
  std::error_code absent;
  return fs::exists(argument, absent) ? std::nullopt : as_hash(argument);
}

Result<Model> ModelOpener::open(const std::string& argument) {
  if (const std::optional<Sha256> sha256 = stored_hash(argument)) return open_stored(*sha256);
  return argument.find("://") == std::string::npos ? open_file(argument) : open_url(argument);
}

Result<Model> ModelOpener::open_url(const std::string& text) {
  const Result<Url> url = Url::parse(text);
  if (!url) return url.error();
  MM_TRY(connect(false));
  const Result<SharedSource> file = reach(text);
  if (!file) return file.error();
  const auto open_beside = [this, url = *url](const std::string& name) -> Result<SharedSource> {
    const Result<Url> beside = formats::url_beside(url, name);
    if (!beside) return beside.error();
    Result<SharedSource> companion = reach(beside->spelling());
    if (companion) return companion;
    // An HTML page or an LFS pointer in its place also means that the file is absent.
    const Error& error = companion.error();
    const bool is_absent = error.upstream_status == 404 || error.upstream_status == 410 ||
                           error.code == Errc::wrong_content;
    return is_absent ? SharedSource() : companion;
  };
  return Model{*file, formats::file_name_of(*url), open_beside};
}

Result<Model> ModelOpener::open_stored(const Sha256& sha256) {
  MM_TRY(connect(true));
  const Result<Json> known =
      downloader_->mirror()->call("GET", "/blobs/" + sha256.hex() + "/inspect");
  if (!known) return known.error();
  const Result<SharedSource> file = download(sha256.hex());
  if (!file) return file.error();
  const auto open_companion = [this, hashes = known->value("stored_companions", Json::object())](
                                  const std::string& name) -> Result<SharedSource> {
    if (hashes.contains(name)) return download(hashes.value(name, ""));
    return Error{Errc::not_found, "the mirror has not stored " + name, "add the model's URL"};
  };
  const Result<Url> url = Url::parse(known->value("url", ""));
  return Model{*file, url ? formats::file_name_of(*url) : "", open_companion};
}

Result<SharedSource> ModelOpener::reach(const std::string& url) {
  if (need_ == Need::weights || downloads_.contains(url)) return download(url);
  Result<DownloadRoute> route = downloader_->route_for({.what = url});
  if (!route) return route.error();
  return remote_source(std::move(*route), [this, url] { return download(url); });
}

Result<SharedSource> ModelOpener::download(const std::string& what) {
  if (const auto done = downloads_.find(what); done != downloads_.end()) {
    return formats::open_source(done->second);
  }
  if (!folder_) {
    Result<TemporaryFolder> made = TemporaryFolder::make();
    if (!made) return made.error();
    folder_.emplace(std::move(*made));
  }
  const fs::path file = folder_->path() / fmt::format("file-{}", downloads_.size() + 1);
  MM_TRY(downloader_->fetch({.what = what, .file = file}));
  downloads_.emplace(what, file);
  return formats::open_source(file);
}

Result<void> ModelOpener::connect(bool needs_mirror) {
  if (downloader_ && (!needs_mirror || downloader_->mirror())) return {};
  Result<Downloader> opened = Downloader::open(arguments_, needs_mirror);
  if (!opened) return opened.error();
  if (needs_mirror && !opened->mirror()) {
    return Error{Errc::invalid, "only a mirror can find a file by its hash", "leave out --direct"};
  }
  downloader_ = std::move(*opened);
  return {};
}

}  // namespace mm::cli
