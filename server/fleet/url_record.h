#pragma once

#include "server/fleet/layout.h"
#include "server/store/upload_queue.h"

namespace mm {

// What the bucket has of one public URL. Every version that it lists has its blob there.
struct UrlRecord {
  struct Item {
    Entry entry;
    bool is_kept = false;  // The URL was mapped, so this stays when a newer one comes.
    std::string scope;     // Unless empty, only a job with that scope takes it for the URL's.
  };
  std::vector<Item> items;         // The current one first, and those with a scope last.
  std::optional<Sha256> replaced;  // The last to be dropped, which a node may still be reading.

  static Result<UrlRecord> parse(const layout::Document& document);
  [[nodiscard]] std::string text() const;

  // The version with that hash. Without one, the first that the scope has had, or else the current
  // version. May be null.
  [[nodiscard]] const Item* find(const std::optional<Sha256>& sha256,
                                 const std::string& scope = "") const;
  // False if it had nothing to learn.
  bool take(const upload_queue::UploadItem& upload_item);
};

// Empty if there is none.
Result<UrlRecord> read_url_record(Bucket& bucket, const std::string& key);
Result<void> add_to_url_record(Bucket& bucket, const upload_queue::UploadItem& upload_item);

}  // namespace mm
