#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "common/async_event.h"
#include "common/extents.h"
#include "common/file.h"
#include "server/policy/selection.h"
#include "server/store/records.h"

namespace mm {

// Whether a fill failed for lack of space, in which case the file can still be relayed.
bool is_out_of_space(Errc code);

// One version of a file while it arrives, as its readers see it. Readers may be on any thread.
class InFlightBody {
 public:
  enum class Verdict : std::uint8_t { pending, passed, failed };

  struct Progress {
    std::optional<std::uint64_t> size;
    std::uint64_t reach = 0;  // End of the contiguous bytes from the offset given to progress().
    std::uint64_t prefix = 0;
    std::uint64_t received = 0;
    std::uint64_t durable = 0;
    Instant last_arrival;
    Verdict verdict = Verdict::pending;
    Errc failure = Errc::internal;  // Set if the verdict is `failed`.
    std::optional<Sha256> sha256;   // The actual hash, or else the expected one.
    bool is_being_hashed = false;   // The body has passed, but is not hashed yet.
  };

  InFlightBody(std::string name, std::shared_ptr<const File> file, ResponseMeta description,
               HashTrust hash_trust, const std::optional<Sha256>& expected,
               std::shared_ptr<AsyncEvent> on_want);

  // The name stays the same when the fill is resumed.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const File& file() const { return *file_; }
  [[nodiscard]] const ResponseMeta& description() const { return description_; }
  [[nodiscard]] HashTrust hash_trust() const { return hash_trust_; }
  [[nodiscard]] Instant began() const { return began_; }
  [[nodiscard]] Progress progress(std::uint64_t offset = 0) const;
  [[nodiscard]] AsyncEvent& changes() { return changes_; }

  // Returns the part of an arrived `piece` that may be sent now, and counts that part as sent.
  ByteRange release(ByteRange piece);
  // Tells the fill that a reader is waiting for these bytes.
  void want(ByteRange range);
  // The same, for a range that the fill has taken and not acted on.
  void keep_wanting(ByteRange range);

  // Only the fill calls the remaining methods.
  void set_released(Extents released);
  std::map<std::uint64_t, std::uint64_t> take_wants();
  void set_size(std::uint64_t size);
  void add(ByteRange range);
  void set_durable(std::uint64_t bytes);
  // If the hash is not known yet, the fill calls pass() again when it is.
  void pass(const std::optional<Sha256>& sha256);
  void fail(Errc why);

 private:
  template <class Change>
  void change(Change apply);

  const std::string name_;
  const std::shared_ptr<const File> file_;
  const ResponseMeta description_;
  const HashTrust hash_trust_;
  const std::shared_ptr<AsyncEvent> on_want_;
  const Instant began_ = now();
  mutable std::mutex mutex_;
  Progress progress_;
  Extents extents_;
  Extents released_;                              // Sent to any client before the verdict.
  std::map<std::uint64_t, std::uint64_t> wants_;  // From where to where.
  AsyncEvent changes_;
};

}  // namespace mm
