#pragma once

#include "cli/download.h"
#include "cli/map_file.h"
#include "server/formats/inspect.h"

namespace mm::cli {

// A file that was named on the command line, and the way to its companions.
struct Model {
  formats::SharedSource file;
  std::string name;
  formats::OpenCompanion open;
  std::vector<std::string> neighbours;

  [[nodiscard]] Result<formats::Report> inspect(formats::InspectOptions options) const;
};

// The hash that an argument gives, unless a file has that name, as the mirror's own blobs do.
std::optional<Sha256> stored_hash(const std::string& argument);

// Opens files, URLs and hashes alike. It must outlive its models, whose downloads it removes.
class ModelOpener {
 public:
  enum class Need : std::uint8_t { structure, weights };

  ModelOpener(const Arguments& arguments, Need need) : arguments_(arguments), need_(need) {}
  ModelOpener(const ModelOpener&) = delete;

  Result<Model> open(const std::string& argument);

 private:
  Result<Model> open_url(const std::string& text);
  Result<Model> open_stored(const Sha256& sha256);
  Result<formats::SharedSource> reach(const std::string& url);
  Result<formats::SharedSource> download(const std::string& what);
  Result<void> connect(bool needs_mirror);

  const Arguments& arguments_;
  Need need_;
  std::optional<Downloader> downloader_;
  std::optional<TemporaryFolder> folder_;
  std::map<std::string, fs::path> downloads_;
};

}  // namespace mm::cli
