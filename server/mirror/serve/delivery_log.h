#pragma once

#include <functional>
#include <memory>

#include "common/disk.h"
#include "server/policy/resumption.h"

namespace mm {

// Fingerprints of the URL, the client and the fetch.
struct DeliveryKey {
  std::uint64_t resource = 0;
  std::uint64_t client = 0;
  std::uint64_t fetch = 0;

  auto operator<=>(const DeliveryKey&) const = default;
};

// Saves deliveries for the next process, a line each; the last line for a key counts. The log is
// never synced, so no response waits for the disk. It survives a kill, but perhaps not a power cut.
// If the disk is full, deliveries are known to this process alone.
class DeliveryLog {
 public:
  DeliveryLog(Disk& disk, const fs::path& folder);

  void read(const std::function<void(const DeliveryKey&, Delivery)>& take) const;

  static std::string line_of(const DeliveryKey& key, const Delivery& delivery);
  // Space for lines is reserved first and written later, so that the caller can reserve under its
  // lock and write outside it.
  struct Append {
    std::shared_ptr<const File> file;
    std::uint64_t offset = 0;
    std::string text;
  };
  [[nodiscard]] Append reserve(std::string lines);
  bool write(const Append& append);

  // Starts a new file and returns true if the log has grown long. The caller then writes all its
  // deliveries, and calls remove_former().
  bool rotate();
  void remove_former();

 private:
  Disk& disk_;
  const fs::path path_;
  const fs::path former_path_;
  std::shared_ptr<const File> file_;  // Null until the first line.
  std::uint64_t size_ = 0;
};

}  // namespace mm
