#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <vector>

#include "common/crypto.h"
#include "server/store/catalog.h"
#include "server/store/data_folder.h"
#include "server/store/records.h"

namespace mm {

// Adds a range of a file to a hash.
Result<void> hash_range(const File& file, ByteRange range, Hasher& hasher);

// "00" to "ff".
std::vector<std::string> blob_prefixes();

// The files in a folder that are named by a hash. None if there is no such folder.
Result<std::vector<Sha256>> hashes_in(const fs::path& folder);

struct Blob {
  File file;
  FileStatus status;
};

// The stored files, each named by its hash. A file is world-readable only if anyone may have it,
// so that much is known even after the catalog is lost. Every call blocks.
class Blobs {
 public:
  Blobs(Disk& disk, const DataFolder& folder, Catalog& catalog)
      : disk_(disk), folder_(folder), catalog_(catalog) {}

  // Nothing if it is missing or damaged. A file that has been written to since it was last
  // hashed, or that the catalog does not know, is hashed first.
  Result<std::optional<Blob>> open(const Sha256& sha256);

  // Takes the hash that a stored file was found to have. False if the file was set aside.
  Result<bool> judge(const Sha256& sha256, const Blob& blob, const Sha256& found);

  // Moves it to damaged/, unless it has been replaced since it was opened. `why` ends a sentence.
  Result<void> set_aside(const Sha256& sha256, const Blob& blob, const std::string& why);
  Result<void> note_missing(const Sha256& sha256);

  // Moves a file that is already synced into place. It is not trusted until it has been filed.
  Result<void> publish(const File& file, const Filing& filing);
  Result<void> make_public(const Blob& blob);
  Result<void> remove(const Sha256& sha256);
  // Ends the commits and evictions that a crash or an error has left half done.
  Result<void> remove_stranded();

  // Held from the first change to a blob until the catalog agrees with it.
  [[nodiscard]] std::unique_lock<std::recursive_mutex> lock() { return std::unique_lock(mutex_); }

  [[nodiscard]] fs::path path_of(const Sha256& sha256) const;

 private:
  Disk& disk_;
  const DataFolder& folder_;
  Catalog& catalog_;
  std::recursive_mutex mutex_;
  std::set<fs::path> synced_folders_;
};

}  // namespace mm
