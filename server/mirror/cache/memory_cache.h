#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "common/text.h"
#include "server/store/store.h"

namespace mm {

class PackedEntry;
class MemoryCacheShard;

// The hits on a version since they were last written down.
struct HitCounter {
  std::int64_t version_id = 0;
  std::atomic<std::uint64_t> hits = 0;
  std::atomic<Time> used_at;
};

// A stored file, ready to be sent without the catalog or another thread.
struct OpenEntry {
  Entry entry;
  std::optional<Sha256> learned;
  std::string fields;
  std::string body;                       // If it is small,
  std::optional<File> file;               // or else.
  FileStatus file_status;                 // When it was opened.
  std::shared_ptr<CheckedBlocks> blocks;  // Of `file`.
  std::shared_ptr<HitCounter> counter;
};

struct Found {
  KeyRecord known;
  std::shared_ptr<const OpenEntry> open_entry;  // Null if there is no entry, or its file is gone.
};

// The recently used entries, in bounded memory and with a bounded number of open files.
class MemoryCache {
 public:
  explicit MemoryCache(Store& store);
  ~MemoryCache();

  // Null unless it is in the memory cache, its file is as it was, and the disk need not be waited
  // for.
  std::shared_ptr<const OpenEntry> find(std::string_view key, std::string_view auth_scope);
  // The same for everyone. A busy thread looks at the files of only some of the bodies in memory.
  std::shared_ptr<const OpenEntry> find_for_hit(std::string_view key, std::string_view scope = "");

  // These go to the store, and block.
  Result<Found> load(const EntryKey& key);
  Result<std::shared_ptr<const OpenEntry>> load_blob(const Sha256& sha256);
  // A version that need not be the key's entry. Null if it is no longer stored.
  Result<std::shared_ptr<const OpenEntry>> load_version(const std::string& key,
                                                        const Sha256& sha256);

  // Changes whenever the store's answer for that key may have.
  [[nodiscard]] std::uint64_t generation(std::string_view key);
  void forget(std::string_view key);
  // Nobody gets the old entry of one of these keys once anybody has got the new entry of another.
  Result<void> change_together(const std::vector<std::string>& keys,
                               const std::function<Result<void>()>& change);

  void note_hit(const OpenEntry& open_entry, Time now);
  std::vector<AccessRecord> take_uses();

 private:
  std::shared_ptr<const OpenEntry> find(std::string_view key, std::string_view auth_scope,
                                        bool is_thorough);
  MemoryCacheShard& shard_of(std::string_view key);
  Result<std::shared_ptr<const OpenEntry>> prepare(const Entry& entry,
                                                   const std::optional<Sha256>& learned);
  [[nodiscard]] std::shared_ptr<const OpenEntry> restore(const PackedEntry& packed) const;
  void keep(const EntryKey& key, const std::shared_ptr<const OpenEntry>& open_entry,
            std::uint64_t as_of);

  Store& store_;
  std::vector<MemoryCacheShard> shards_;
  std::atomic<int> changes_under_way_ = 0;
  std::mutex used_mutex_;
  std::vector<std::shared_ptr<HitCounter>> used_;
};

}  // namespace mm
