#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>

#include "server/mirror/visit.h"

namespace mm {

// Who has been sent bytes before their check. Downloaders resume an aborted response by
// themselves, and would put the right end on a wrong start. Any thread may call it.
class Handouts {
 public:
  // Before the first byte goes out. `batch` names the bytes that pass or fail together.
  void note(const Visit& visit, const std::string& batch, ByteRange range);
  void condemn(const std::string& batch);

  // Fails if the range would continue wrong bytes.
  [[nodiscard]] Result<void> check_resumption(const Visit& visit, ByteRange range);
  // A response with this range has been sent to its end.
  void note_replaced(const Visit& visit, ByteRange range);

 private:
  struct Handout {
    std::string batch;
    ByteRange range;
    bool may_be_replaced = false;
  };
  using ByDownload = std::multimap<Sha256, Handout>;

  [[nodiscard]] bool remembers_any() const { return now() < last_expiry_.load(); }
  template <class Condition>
  Handout* find_wrong(const Visit& visit, Condition condition);

  std::mutex mutex_;
  ByDownload handouts_;
  std::deque<ByDownload::iterator> oldest_first_;
  std::map<std::string, Instant> condemned_until_;
  std::atomic<Instant> last_expiry_;
};

}  // namespace mm
