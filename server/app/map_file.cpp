#include "server/app/map_file.h"

#include <malloc.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include "server/metrics/metrics.h"

namespace mm {
namespace {

metrics::Gauge is_broken("map_broken", "1 while the map file cannot be loaded, else 0.");

}  // namespace

MapFile::Stamp MapFile::stamp() const {
  struct stat status{};
  if (::stat(path_.c_str(), &status) != 0) return {};
  return {status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

Result<UrlMap> MapFile::load() {
  if (path_.empty()) return default_url_map();
  loaded_ = stamp();
  Result<UrlMap> map = load_url_map(path_);
  if (map && role_ != Role::server) map->scope();
  if (map && role_ == Role::server) map->map_replies();
  // Return the parsed JSON's memory: it lies below the map in the heap, where only this thread
  // could reuse it.
  ::malloc_trim(0);
  return map;
}

void MapFile::poll(LiveMap& map, Store& store) {
  if (path_.empty()) return;
  const Stamp seen = stamp();
  // A file that is still changing may be half written.
  const bool has_settled = std::exchange(last_seen_, seen) == seen;
  if (!is_asked_.exchange(false) && (seen == loaded_ || !has_settled)) return;

  Result<UrlMap> loaded = load();
  is_broken.set(loaded ? 0 : 1);
  if (loaded) {
    map.replace_file(std::move(*loaded));
    spdlog::info("reloaded {}", path_.string());
  } else {
    spdlog::error("{}; the last good map stays in force", loaded.error().message());
  }
  std::ignore = store.note_event(loaded ? EventKind::map_reloaded : EventKind::map_broken, "",
                                 loaded ? "" : loaded.error().message());
}

}  // namespace mm
