#pragma once

#include <functional>

#include "server/upstream/exchange.h"

namespace mm {

// A location from which a file, or ranges of it, can be fetched.
struct Source {
  enum class Kind : std::uint8_t { origin, parent, bucket };

  Url url;
  std::string name;     // Safe for the catalog and the log.
  Headers credentials;  // For the URL's own origin, and no other.
  Kind kind = Kind::origin;
  std::optional<Url> mirrored;       // For a parent: the URL that it is asked to give.
  std::function<Signing()> signing;  // For the bucket.
  Headers forwarded;                 // See forwarded_fields().
  bool is_clients_own = false;       // A client has itself asked for this origin.

  // True for the parent or the bucket, which are tried before the file's own sources.
  [[nodiscard]] bool is_cache_tier() const { return kind != Kind::origin; }
  [[nodiscard]] bool is_bucket() const { return kind == Kind::bucket; }
};

// A source's response, with the redirects that led to it.
struct SourceResponse {
  std::string source;  // Its name.
  UpstreamResponse response;
};

enum class Method : std::uint8_t { get, head };

// One request for a file, through all its redirects.
class Fetch {
 public:
  explicit Fetch(const UpstreamConfig& upstream_config) : upstream_config_(upstream_config) {}

  // Has open() go straight to where the redirects of an earlier response led. If the file is no
  // longer there, it starts from the source's own URL, which renews a signed link.
  void prefer(std::shared_ptr<const SourceResponse> earlier) { earlier_ = std::move(earlier); }

  // Has open() wait for a host that is slow to answer, for as long as --retry-window allows.
  void be_patient() { is_patient_ = true; }

  // With Until::announced it stops at a redirect that announced_by() understands.
  enum class Until : std::uint8_t { end, announced };
  Task<Result<UpstreamResponse>> open(const Source& source, Method method, const Headers& fields,
                                      Until until = Until::end);
  // Like open(), for a request that an adapter has described.
  Task<Result<UpstreamResponse>> send(const Source& source, const Message& message);
  // Continues from a redirect at which open() stopped. The Source must still exist.
  Task<Result<UpstreamResponse>> follow(UpstreamResponse redirect);

  // The next piece of the body, valid until the next call; empty at its end. Fails when the source
  // has sent nothing, or almost nothing, for the stall timeout.
  Task<Result<std::string_view>> read();
  // The rest of the body. Stops once it is longer than `limit`.
  Task<Result<std::string>> read_up_to(std::size_t limit);
  [[nodiscard]] bool trickled() const { return trickled_; }

  // Makes open() or read() fail, now and later.
  void cancel();

 private:
  UpstreamResponse prepare(const Source& source, Method method, const Headers& fields);
  [[nodiscard]] Outgoing request_to(const UpstreamResponse& answer) const;
  Task<Result<UpstreamResponse>> ask_from_start(UpstreamResponse start, Until until);
  // In source_handshake.cpp.
  Task<Result<UpstreamResponse>> ask_by_handshake(const Handshake& handshake,
                                                  UpstreamResponse start);
  Task<Result<UpstreamResponse>> ask_with(const Handshake& handshake, std::optional<Grant> grant,
                                          UpstreamResponse start);

  Task<Result<UpstreamResponse>> ask_by_shortcut(UpstreamResponse start, Until until);
  Task<Result<UpstreamResponse>> ask(UpstreamResponse answer, Until until);
  Task<> await_slow_head(const Outgoing& request, Duration timeout);
  Result<void> check_reported_redirects(UpstreamHead& head) const;
  Result<void> take_redirect(UpstreamResponse& answer) const;

  const UpstreamConfig& upstream_config_;
  const Source* source_ = nullptr;
  std::shared_ptr<const SourceResponse> earlier_;
  Outgoing request_;
  std::optional<Message> message_;  // Its fields and its body go only to its own origin.
  std::optional<Exchange> exchange_;
  Instant::duration waited_{};  // The time spent waiting for the last `gained_` bytes.
  std::size_t gained_ = 0;
  bool is_patient_ = false;
  bool trickled_ = false;
  bool cancelled_ = false;
};

}  // namespace mm
