#pragma once

#include <map>
#include <mutex>
#include <set>

#include "server/mirror/serve/delivery_log.h"
#include "server/mirror/serve/request_context.h"

namespace mm {

// Records what each client has been sent, for the decisions in policy/resumption.h. Any thread may
// call it.
class ResumeGuard {
 public:
  ResumeGuard(Disk& disk, const fs::path& folder);

  // Both record whether the bytes of a fetch passed their check. Some may have been sent already.
  void confirm(std::string_view fetch, const Sha256& sha256);
  void mark_bad(std::string_view fetch);
  // The ranges that any client may have been sent of a fetch that has no verdict yet.
  [[nodiscard]] Extents sent_of(std::string_view fetch);

  // Logs how responses have ended, and keeps the records within their limit. Blocks.
  void flush();

 private:
  friend class GuardedResponse;

  struct Record {
    Delivery delivery;
    Extents logged;  // What the log says the client may hold.
  };

  void conclude(std::uint64_t fetch, const std::function<void(ContentId&)>& change);
  Record& record_at(const DeliveryKey& key, const ContentId& content);
  std::string line_of(const DeliveryKey& key);
  void learn_from_log();
  void forget_oldest();

  std::mutex mutex_;
  DeliveryLog log_;
  std::map<DeliveryKey, Record> records_;
  std::multimap<std::uint64_t, DeliveryKey> awaiting_verdict_;  // By fetch.
  std::set<DeliveryKey> unlogged_;
};

// One response that ResumeGuard tracks. It is recorded before its first byte, and on destruction.
class GuardedResponse {
 public:
  // `job` tells clients at one address apart. `context` and both strings must outlive this object.
  GuardedResponse(ResumeGuard& guard, RequestContext& context, std::string_view resource,
                  std::string_view job);
  GuardedResponse(const GuardedResponse&) = delete;
  ~GuardedResponse();

  // Versions that the URL has had, whoever may have got them.
  void set_history(std::vector<Delivery> history) { history_ = std::move(history); }

  [[nodiscard]] bool mixes_versions(const ContentId& content, const Selection& selection,
                                    std::uint64_t size);
  // Fails if the response would mix versions.
  Result<void> begin(const ContentId& content, const Selection& selection,
                     std::optional<std::uint64_t> size);
  // For a verdict that may have come just before begin().
  void confirm(const Sha256& sha256);

 private:
  [[nodiscard]] DeliveryKey key_of(const ContentId& content) const;
  [[nodiscard]] RangeRequest request_for(const ContentId& content, const Selection& selection,
                                         std::uint64_t size) const;
  // The caller of would_mix() and note_refusal() holds the guard's lock.
  [[nodiscard]] bool would_mix(const ContentId& content, const Selection& selection,
                               std::uint64_t size) const;
  void note_refusal(const RangeRequest& request);

  ResumeGuard& guard_;
  RequestContext& context_;
  const std::string_view resource_;
  const std::string_view job_;
  std::vector<Delivery> history_;
  ContentId content_;
  std::optional<ByteRange> planned_;  // Set once the response has begun.
};

}  // namespace mm
