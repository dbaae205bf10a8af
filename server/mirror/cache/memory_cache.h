#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "server/store/store.h"

namespace mm {

class MemoryCacheShard;

// All that is needed to send a stored file without the catalog, apart from its bytes.
struct EntryRecord {
  Entry entry;
  std::optional<Sha256> learned;
  std::string fields;
  FileStatus file_status;                 // As of when the file was opened.
  std::shared_ptr<CheckedBlocks> blocks;  // Of a large file.
  std::string path;
  std::uint64_t checksum = 0;  // Of a small file, taken once it has matched its SHA-256.
  // The hits that have not yet been flushed to the catalog.
  mutable std::atomic<std::uint64_t> hits = 0;
  mutable std::atomic<Time> used_at;
};

// A stored file, ready to be sent without the catalog or another thread.
struct OpenEntry {
  explicit OpenEntry(std::shared_ptr<const EntryRecord> from) : record(std::move(from)) {}

  const std::shared_ptr<const EntryRecord> record;
  const Entry& entry = record->entry;
  std::string body;          // The bytes of a small file.
  std::optional<File> file;  // Set instead of `body` for a large file.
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

  // Null if the entry is not in memory, its file has changed, or opening it would wait for the
  // disk.
  std::shared_ptr<const OpenEntry> find(std::string_view key, std::string_view auth_scope);
  // Like find(), for public entries. For a body in memory, each thread checks the file on disk only
  // at intervals.
  std::shared_ptr<const OpenEntry> find_for_hit(std::string_view key, std::string_view scope = "");

  // The load functions read the store, and block.
  Result<Found> load(const EntryKey& key);
  Result<std::shared_ptr<const OpenEntry>> load_blob(const Sha256& sha256);
  // Loads any version of the key, current or not. Null if the version is no longer stored.
  Result<std::shared_ptr<const OpenEntry>> load_version(const std::string& key,
                                                        const Sha256& sha256);

  // The same, but the version may be private. The caller must have checked who gets it.
  Result<std::shared_ptr<const OpenEntry>> load_unchecked(const std::string& key,
                                                          const Sha256& sha256);

  // A counter that changes whenever the key's entry may have changed.
  [[nodiscard]] std::uint64_t generation(std::string_view key);
  void forget(std::string_view key);
  // Runs `change` so that, once any client has got a new entry of these keys, none gets an old
  // entry.
  Result<void> change_together(const std::vector<std::string>& keys,
                               const std::function<Result<void>()>& change);

  void note_hit(const OpenEntry& open_entry, Time now);
  std::vector<AccessRecord> take_accesses();

 private:
  // In rising order of cost. A quick look trusts a body that is in memory.
  enum class Look : std::uint8_t { quick, thorough, blocking };

  std::shared_ptr<const OpenEntry> find(std::string_view key, std::string_view auth_scope,
                                        Look look);
  MemoryCacheShard& shard_of(std::string_view key);
  Result<std::shared_ptr<const OpenEntry>> prepare(const Entry& entry,
                                                   const std::optional<Sha256>& learned);
  [[nodiscard]] std::shared_ptr<const OpenEntry> reopen(std::shared_ptr<const EntryRecord> record,
                                                        Look look) const;
  void keep(const EntryKey& key, const std::shared_ptr<const OpenEntry>& open_entry,
            std::uint64_t as_of);

  Store& store_;
  std::vector<MemoryCacheShard> shards_;
  std::atomic<int> changes_under_way_ = 0;
  std::mutex used_mutex_;
  std::vector<std::shared_ptr<const EntryRecord>> used_;
};

}  // namespace mm
