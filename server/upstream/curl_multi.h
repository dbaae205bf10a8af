#pragma once

#include <curl/curl.h>

#include <boost/asio/posix/basic_stream_descriptor.hpp>

#include "common/completion.h"
#include "server/upstream/connection_pool.h"

namespace mm {

// Drives libcurl's transfers from an io_context. As a service of that context, it outlives
// every coroutine on it.
class CurlMulti final : public asio::io_context::service {
 public:
  // What a transfer's CURLOPT_PRIVATE points to.
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual void on_done(CURLcode code) = 0;
  };

  static asio::io_context::id id;
  static CurlMulti& of(const Executor& executor);

  explicit CurlMulti(asio::io_context& context);
  ~CurlMulti() override;

  void add(CURL* transfer, Owner& owner);
  void remove(CURL* transfer);
  [[nodiscard]] ConnectionPool& pool() { return pool_; }

 private:
  void shutdown() override;
  void watch(curl_socket_t socket, int what);
  void schedule(long milliseconds);
  void trim_pool();
  void wait_for_sockets();
  void act(curl_socket_t socket, int events);

  CURLM* multi_;
  ConnectionPool pool_;
  // libcurl closes sockets when it likes, so they go in an epoll set of their own, and Asio
  // watches only that.
  asio::posix::basic_stream_descriptor<Executor> sockets_;
  Timer timer_;
  Timer trim_timer_;
  bool stopped_ = false;
};

}  // namespace mm
