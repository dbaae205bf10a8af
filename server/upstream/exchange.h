#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "common/file.h"
#include "common/task.h"
#include "common/url.h"
#include "config/settings.h"
#include "server/policy/upstream_errors.h"
#include "server/upstream/grants.h"
#include "server/upstream/origin_faults.h"
#include "server/upstream/signing.h"

namespace mm {

// How this process reaches other servers.
struct UpstreamConfig {
  UpstreamSettings settings;
  std::string via;               // Names this process in Via, so that it knows its own requests.
  std::optional<Endpoint> self;  // Where it listens.
  std::shared_ptr<OriginFaults> faults = std::make_shared<OriginFaults>();
  std::shared_ptr<Grants> grants = std::make_shared<Grants>();
  // If set, a redirect is followed only if this accepts its target.
  std::function<Result<void>(const Url& target)> check_redirect;
};

struct Outgoing {
  std::string method = "GET";
  Url url;
  Headers headers;  // Sent as they are; nothing is added but Host, Via and framing.
  bool has_body = false;
  std::optional<std::uint64_t> body_size;
  bool is_for_parent = false;  // Also true for the bucket.
  Signing signing;
  // Requests share connections only with those of the same caller. Empty for the mirror's own, so a
  // request that a client has shaped can never disturb a fill.
  std::string caller;
  bool is_clients_own = false;  // The client chose this origin, and no map or redirect did.
  // If set, the cookies among these that fit the URL are sent. See Exchange::cookies().
  std::optional<std::vector<std::string>> cookies;
};

// One request and its answer, pulled at the caller's pace. It follows no redirect, and belongs
// to the thread of its executor.
class Exchange {
 public:
  Exchange(const Executor& executor, const UpstreamConfig& upstream_config,
           const Outgoing& request);
  Exchange(Exchange&&) noexcept;
  Exchange& operator=(Exchange&&) noexcept;
  ~Exchange();

  // Sends a piece of the request's body; an empty piece ends it. False when upstream accepts no
  // more; head() then tells why.
  Task<bool> write(std::string_view piece, Duration timeout);
  Task<> write_all(std::string_view body, Duration timeout);

  Task<Result<UpstreamHead>> head(Duration timeout);
  // Whether head() would return at once. await_head() waits for that, and its deadline is no
  // failure.
  [[nodiscard]] bool is_answered() const;
  Task<> await_head(Instant deadline);
  // Outgoing::cookies, as the response has changed them.
  [[nodiscard]] std::vector<std::string> cookies() const;

  // The next piece of the answer's body, valid until the next call; empty at its end.
  Task<Result<std::string_view>> read(Duration timeout);

  // Waits for a short body to arrive, so that the connection is not lost if nobody reads it.
  Task<> await_end(Duration timeout);
  // Makes any pending call fail.
  void cancel();

 private:
  class State;
  std::unique_ptr<State> state_;
};

// A connected socket for a blind tunnel, under the same rules as any request.
Task<Result<Fd>> dial(const UpstreamConfig& upstream_config, const Url& authority);

// Opens the descriptors that the executor's exchanges share, before descriptors can run out.
void prepare_for_exchanges(const Executor& executor);

}  // namespace mm
