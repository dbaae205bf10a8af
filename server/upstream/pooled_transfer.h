#pragma once

#include "server/upstream/curl_easy.h"

namespace mm {

// A transfer on a pooled connection. In HTTP/1.1, the bytes that follow too short a Content-Length
// would be read as the next response. So no request is sent on a connection that has unread bytes,
// and no response is accepted from a reused connection if more bytes follow it.
class PooledTransfer : public CurlEasy {
 public:
  PooledTransfer(const Executor& executor, const UpstreamConfig& upstream_config,
                 const Outgoing& request);

 protected:
  // Drops what has arrived. Returns false if some of it has been handed on already.
  virtual bool forget_response() = 0;
  // Whether the response's head says that the connection stays open after it.
  [[nodiscard]] virtual bool promises_to_stay_open() const = 0;

 private:
  bool may_send(int local_port);
  [[nodiscard]] bool has_overrun(CURLcode code) const;
  void on_done(CURLcode code) override;
  void repeat_on_new_connection();

  OriginFaults& faults_;
  const bool only_reads_;
  const bool has_tls_proxy_;
  ConnectionGroup& group_;
  std::shared_ptr<UpstreamConnection>
      connection_;  // Null if it has exact framing, or is not known.
  bool is_reused_ = false;
  bool has_sent_ = false;
  bool has_declined_connection_ = false;
  bool has_repeated_ = false;
};

}  // namespace mm
