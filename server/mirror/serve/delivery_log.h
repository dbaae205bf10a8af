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

// Carries deliveries over to the next process: one line each, of which the last for a key counts.
// It is never synced, so that a response waits for no disk; it outlasts a kill, but perhaps not a
// power cut. Without room for it, deliveries are known to this process alone.
class DeliveryLog {
 public:
  DeliveryLog(Disk& disk, const fs::path& folder);

  void read(const std::function<void(const DeliveryKey&, Delivery)>& take) const;

  static std::string line_of(const DeliveryKey& key, const Delivery& delivery);
  // Lines take their place in the file first and are written later, so that the caller can do the
  // first under its lock and the second outside it.
  struct Append {
    std::shared_ptr<const File> file;
    std::uint64_t offset = 0;
    std::string text;
  };
  [[nodiscard]] Append reserve(std::string lines);
  bool write(const Append& append);

  // Begins a new file if this one has grown long. The caller then writes all that it knows, and
  // has the former file removed.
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
