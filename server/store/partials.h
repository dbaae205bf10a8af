#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include <atomic>
#include <map>
#include "server/store/catalog.h"
#include "server/store/checksums.h"
#include "server/store/data_folder.h"
#include "server/store/records.h"

namespace mm {

// The file of a fill in progress. Once the last pointer to it is dropped, it counts as abandoned,
// and can be resumed or removed.
struct Partial {
  std::string name;
  std::shared_ptr<const File> file;  // Readers keep it open after the fill has ended.
  std::uint64_t reserved = 0;
  std::string state;              // As of the last checkpoint, when resumed.
  std::uint64_t speculative = 0;  // Bytes reserved for a file that may never be completed.
  WriteChecksums checksums;
};

struct AbandonedPartial {
  std::string name;
  std::uint64_t reserved = 0;
  Time updated_at;
  bool resumable = false;
  bool is_mostly_empty = false;  // Its space was reserved for bytes that never came.
};

// The unfinished fills. Every call blocks.
class Partials {
 public:
  Partials(Disk& disk, const DataFolder& folder, Catalog& catalog)
      : disk_(disk), folder_(folder), catalog_(catalog) {}

  Result<std::shared_ptr<Partial>> create(const std::string& fill_id,
                                          Visibility visibility = Visibility::everyone);
  // Null if that fill left nothing to resume, or its file has changed since.
  Result<std::shared_ptr<Partial>> resume(const std::string& fill_id);

  Result<void> reserve(Partial& partial, std::uint64_t size, bool is_exact);
  void set_speculative(Partial& partial, std::uint64_t bytes);
  // The total over all partials in use.
  [[nodiscard]] std::uint64_t speculative_bytes() const { return speculative_bytes_; }

  // Computes the block checksums while writing, so that the bytes need not be read back.
  Result<void> write(Partial& partial, std::uint64_t offset, std::string_view bytes);
  // `state` may refer to any byte that was written before the call.
  Result<void> checkpoint(const Partial& partial, const std::string& state);
  Result<void> remove(const std::string& name);

  // When another process last wrote to a partial. Empty if none has one.
  Result<std::optional<Time>> last_write_elsewhere();

  // Oldest first.
  Result<std::vector<AbandonedPartial>> abandoned();
  // Does nothing if a fill has resumed the partial.
  Result<void> remove_abandoned(const std::string& name);
  // Removes files that have no catalog row, as left by a power cut or a lost catalog.
  Result<void> remove_strays();

 private:
  bool take(const std::string& name);
  void release(const std::string& name);
  Result<std::shared_ptr<Partial>> open_taken(const fs::path& path);
  [[nodiscard]] fs::path path_of(const std::string& name) const;
  Result<void> remove_strays_in(const fs::path& folder);

  Disk& disk_;
  const DataFolder& folder_;
  Catalog& catalog_;
  std::mutex mutex_;
  std::map<std::string, FolderLocks::Lease> taken_;
  std::atomic<std::uint64_t> speculative_bytes_ = 0;
  std::once_flag first_private_;
};

}  // namespace mm
