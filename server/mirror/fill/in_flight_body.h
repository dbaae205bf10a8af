#pragma once

#include <memory>
#include <mutex>
#include <set>

#include "common/async_event.h"
#include "common/extents.h"
#include "common/file.h"
#include "server/policy/selection.h"
#include "server/store/records.h"

namespace mm {

// Whether a file that has failed so can still be relayed.
bool is_want_of_room(Errc code);

// One version of a file while it arrives: what its readers, on any thread, can see of it.
class InFlightBody {
 public:
  enum class Verdict : std::uint8_t { pending, passed, failed };

  struct Progress {
    std::optional<std::uint64_t> size;
    std::uint64_t reach = 0;  // Of the bytes from the offset that was asked about.
    std::uint64_t prefix = 0;
    std::uint64_t received = 0;
    std::uint64_t durable = 0;
    Instant last_arrival;
    Verdict verdict = Verdict::pending;
    Errc failure = Errc::internal;  // Why it has failed.
    std::optional<Sha256> sha256;   // What it has, or what it is held to.
    bool is_being_hashed = false;   // It has passed, and its hash is yet to come.
  };

  InFlightBody(std::string name, std::shared_ptr<const File> file, ResponseMeta description,
               HashTrust hash_trust, const std::optional<Sha256>& expected);

  // It stays the same when the fill is resumed.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const File& file() const { return *file_; }
  [[nodiscard]] const ResponseMeta& description() const { return description_; }
  [[nodiscard]] HashTrust hash_trust() const { return hash_trust_; }
  [[nodiscard]] Instant began() const { return began_; }
  [[nodiscard]] Progress progress(std::uint64_t offset = 0) const;
  [[nodiscard]] AsyncEvent& changes() { return changes_; }

  // How much of a piece that has arrived may be sent now. That much counts as sent.
  ByteRange release(ByteRange piece);
  // A reader waits for this byte.
  void want(std::uint64_t offset);

  // The rest is for the fill.
  void set_released(Extents released);
  std::set<std::uint64_t> take_wants();
  void set_size(std::uint64_t size);
  void add(ByteRange range);
  void set_durable(std::uint64_t bytes);
  // Without a hash, it is called again with one.
  void pass(const std::optional<Sha256>& sha256);
  void fail(Errc why);

 private:
  template <class Change>
  void change(Change apply);

  const std::string name_;
  const std::shared_ptr<const File> file_;
  const ResponseMeta description_;
  const HashTrust hash_trust_;
  const Instant began_ = now();
  mutable std::mutex mutex_;
  Progress progress_;
  Extents extents_;
  Extents released_;  // To any client, before the verdict.
  std::set<std::uint64_t> wants_;
  AsyncEvent changes_;
};

}  // namespace mm
