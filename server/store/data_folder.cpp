#include "server/store/data_folder.h"

#include <fmt/format.h>
#include <sys/file.h>

#include "common/crypto.h"
#include "common/text.h"

namespace mm {

Result<DataFolder> DataFolder::claim(Disk& disk, const fs::path& path) {
  MM_TRY(disk.make_directories(path));
  Result<File> lock = disk.open_to_write(path / "lock");
  if (!lock) return lock.error();
  if (::flock(lock->fd(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return disk_error(errno, "lock", path);
    return Error{Errc::conflict,
                 fmt::format("the data folder {} is in use by another modelmirror", path.string()),
                 "stop that one, or choose another --data-dir"};
  }
  DataFolder folder(path, std::move(*lock));
  MM_TRY(disk.make_directories(folder.blobs()));
  MM_TRY(disk.make_directories(folder.fills()));
  MM_TRY(disk.sync_directory(folder.blobs().parent_path()));
  MM_TRY(disk.sync_directory(path));
  return folder;
}

Result<std::string> keep_secret(Disk& disk, const fs::path& file) {
  const Result<std::string> kept = read_text(file);
  if (kept && !trim(*kept).empty()) return std::string(trim(*kept));
  if (!kept && kept.error().code != Errc::not_found) return kept.error();
  std::string secret = random_hex(32);
  MM_TRY(replace_file(disk, file, secret + "\n", Readers::owner));
  return secret;
}

}  // namespace mm
