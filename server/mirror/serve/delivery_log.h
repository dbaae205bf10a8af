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

// Saves deliveries for later processes, a line each; the last line for a key counts. The log is
// never synced, so no response waits for the disk. It survives a kill, but perhaps not a power cut.
// If the disk is full, deliveries are known to this process alone.
class DeliveryLog {
 public:
  DeliveryLog(Disk& disk, const fs::path& folder);

  void read(const std::function<void(const DeliveryKey&, Delivery)>& take) const;

  static std::string line_of(const DeliveryKey& key, const Delivery& delivery);
  bool append(std::string lines);

  // These keep the log short. Each that returns true has the caller write all its deliveries again.
  [[nodiscard]] bool is_long() const;
  bool rotate();
  // Moves on to the new file, if another process has rotated the log.
  bool follow_rotation();
  void remove_former();

 private:
  Disk& disk_;
  const fs::path path_;
  const fs::path former_path_;
  std::optional<File> file_;  // Empty until the first line.
};

}  // namespace mm
