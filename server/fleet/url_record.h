#pragma once

#include "server/fleet/layout.h"
#include "server/store/upload_queue.h"

namespace mm {

// The bucket's record of one public URL. Every version listed has its blob in the bucket.
struct UrlRecord {
  struct Item {
    Entry entry;
    bool is_kept = false;  // The URL was mapped, so a newer version does not replace this one.
    std::string scope;     // If set, the item is the URL's version only for jobs with this scope.
  };
  std::vector<Item> items;         // The current version first, and scoped items last.
  std::optional<Sha256> replaced;  // The version dropped last, which a node may still be reading.

  static Result<UrlRecord> parse(const layout::Document& document);
  [[nodiscard]] std::string text() const;

  // The item with that hash. Without a hash, the scope's first item, or else the current version.
  // Null if there is none.
  [[nodiscard]] const Item* find(const std::optional<Sha256>& sha256,
                                 const std::string& scope = "") const;
  // Merges an upload into the record. False if the record did not change.
  bool take(const upload_queue::UploadItem& upload_item);
};

// Empty if there is none.
Result<UrlRecord> read_url_record(Bucket& bucket, const std::string& key);
Result<void> add_to_url_record(Bucket& bucket, const upload_queue::UploadItem& upload_item);

}  // namespace mm
