#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "common/text.h"
#include "server/store/store.h"

namespace mm {

class Card;
class Drawer;

// The hits on a version since they were last written down.
struct Tally {
  std::int64_t version_id = 0;
  std::atomic<std::uint64_t> hits = 0;
  std::atomic<Time> used_at;
};

// A stored file, ready to be sent without the catalog or another thread.
struct Ready {
  Entry entry;
  std::optional<Sha256> learned;
  std::string fields;
  std::string body;                       // If it is small,
  std::optional<File> file;               // or else.
  FileStatus file_status;                 // When it was opened.
  std::shared_ptr<CheckedBlocks> blocks;  // Of `file`.
  std::shared_ptr<Tally> tally;
};

struct Found {
  Knowledge known;
  std::shared_ptr<const Ready> ready;  // Null if there is no entry, or its file is gone.
};

// The recently used entries, in bounded memory and with a bounded number of open files.
class Shelf {
 public:
  explicit Shelf(Store& store);
  ~Shelf();

  // Null unless it is on the shelf, its file is as it was, and the disk need not be waited for.
  std::shared_ptr<const Ready> find(std::string_view key, std::string_view audience);
  // The same for everyone. A busy thread looks at the files of only some of the bodies in memory.
  std::shared_ptr<const Ready> find_for_hit(std::string_view key, std::string_view scope = "");

  // These go to the store, and block.
  Result<Found> load(const EntryKey& key);
  Result<std::shared_ptr<const Ready>> load_blob(const Sha256& sha256);
  // A version that need not be the key's entry. Null if it is no longer stored.
  Result<std::shared_ptr<const Ready>> load_version(const std::string& key, const Sha256& sha256);

  // Changes whenever the store's answer for that key may have.
  [[nodiscard]] std::uint64_t generation(std::string_view key);
  void forget(std::string_view key);
  // Nobody gets the old entry of one of these keys once anybody has got the new entry of another.
  Result<void> change_together(const std::vector<std::string>& keys,
                               const std::function<Result<void>()>& change);

  void note_hit(const Ready& ready, Time now);
  std::vector<Use> take_uses();

 private:
  std::shared_ptr<const Ready> find(std::string_view key, std::string_view audience,
                                    bool is_thorough);
  Drawer& drawer_of(std::string_view key);
  Result<std::shared_ptr<const Ready>> prepare(const Entry& entry,
                                               const std::optional<Sha256>& learned);
  [[nodiscard]] std::shared_ptr<const Ready> restore(const Card& card) const;
  void keep(const EntryKey& key, const std::shared_ptr<const Ready>& ready, std::uint64_t as_of);

  Store& store_;
  std::vector<Drawer> drawers_;
  std::atomic<int> changes_under_way_ = 0;
  std::mutex used_mutex_;
  std::vector<std::shared_ptr<Tally>> used_;
};

}  // namespace mm
