#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <vector>

#include <condition_variable>
#include <map>
#include <memory>
#include "common/crypto.h"
#include "server/store/blob_reader.h"
#include "server/store/blob_rows.h"
#include "server/store/catalog.h"
#include "server/store/data_folder.h"
#include "server/store/records.h"

namespace mm {

// "00" to "ff".
std::vector<std::string> blob_prefixes();

// The files in a folder that are named by a hash. None if there is no such folder.
Result<std::vector<Sha256>> hashes_in(const fs::path& folder);

struct Blob {
  File file;  // If from Blobs::open, reads return only bytes that have matched their checksums.
  FileStatus status;
  std::shared_ptr<CheckedBlocks> blocks;
};

// Reads a file from its start, for its hash and its checksums.
struct BlobDigest {
  Result<void> read_to(const File& file, std::uint64_t end);

  Hasher hasher{Algorithm::sha256};
  RunningChecksums blocks;
};

// The stored files, each named by its hash. A file is world-readable only if it is public, so its
// visibility is known even after the catalog is lost. Every call blocks.
class Blobs {
 public:
  using OnDamage = std::function<void(const Sha256& sha256)>;

  Blobs(Disk& disk, const DataFolder& folder, Catalog& catalog, OnDamage on_damage)
      : disk_(disk), folder_(folder), catalog_(catalog), on_damage_(std::move(on_damage)) {}

  // Nothing if the file is missing or known to be damaged. A small file is checked at once, and a
  // large one as it is read. A file with no checksums in the catalog is hashed first.
  Result<std::optional<Blob>> open(const Sha256& sha256);
  // Adds the read check to a file that was opened without open(). Does not block.
  void add_check(File& file, const Sha256& sha256, std::shared_ptr<CheckedBlocks> blocks);
  // To be called before a range of a stored file is read without a check.
  void prepare_for_read(const Sha256& sha256, const Blob& blob, ByteRange range);

  // Records that a stored file has just been hashed and found intact.
  void note_sound(const Sha256& sha256, const Blob& blob, const BlockChecksums& checksums);
  // Leaves the file in place, but has it hashed before it is next served.
  Result<void> distrust(const Sha256& sha256);
  // Moves the file to damaged/, unless it was replaced since it was opened. `why` ends a sentence.
  Result<void> quarantine(const Sha256& sha256, const File& file, const std::string& why);
  Result<void> note_missing(const Sha256& sha256);
  // True if the blob belongs in the private folder, which is not copied with the data folder.
  [[nodiscard]] bool may_be_absent(const Sha256& sha256);

  // Moves an already synced file into place. It is not trusted until its version is inserted.
  Result<void> publish(const File& file, const NewVersion& new_version);
  Result<void> make_public(const Sha256& sha256, const Blob& blob);
  // Moves the blob to the same relative path in `area`.
  Result<void> move(const Sha256& sha256, const FileArea& area);
  Result<void> remove(const Sha256& sha256);
  // Cleans up the commits and evictions that a crash or an error left half done.
  Result<void> remove_stranded();

  // The files under one of blob_prefixes().
  [[nodiscard]] Result<std::vector<Sha256>> list(const std::string& prefix) const;

  // Held from the first change to a blob until the catalog agrees with it.
  [[nodiscard]] std::unique_lock<FolderLocks::Mutex> lock() {
    return std::unique_lock(folder_.locks().blobs);
  }

  [[nodiscard]] fs::path path_of(const Sha256& sha256) const;

 private:
  Result<void> find_blocks(const Sha256& sha256, Blob& blob);
  std::shared_ptr<CheckedBlocks> blocks_in_use(const Sha256& sha256);
  void share(const Sha256& sha256, const std::shared_ptr<CheckedBlocks>& blocks);
  Result<void> make_folder_for(const Sha256& sha256, const FileArea& area);

  Disk& disk_;
  const DataFolder& folder_;
  Catalog& catalog_;
  const OnDamage on_damage_;

  std::mutex readers_mutex_;  // Guards the next four members.
  std::set<Sha256> being_opened_;
  std::condition_variable opened_;
  std::map<Sha256, std::weak_ptr<CheckedBlocks>> in_use_;
  std::size_t next_pruning_ = 0;

  std::set<fs::path> synced_folders_;
};

}  // namespace mm
