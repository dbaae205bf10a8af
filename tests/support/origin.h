#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/identity.h"
#include "tests/support/message.h"
#include "tests/support/wait.h"

namespace mm::test {

class Origin;

// One request, and the steps with which a script answers it:
//   exchange.head(200, {{"Content-Length", "8"}}).send("head").wait_for(rest).send("tail");
// Once the peer has gone, the steps do nothing.
class Exchange {
 public:
  Exchange(Origin& origin, Wire& wire, const Request& request)
      : origin_(origin), wire_(wire), request_(request) {}

  [[nodiscard]] const Request& request() const { return request_; }
  [[nodiscard]] bool is_open() const { return open_; }

  // A whole response, with its length.
  void reply(int status, std::string_view body = "", Headers headers = {});

  // Adds no field of its own.
  Exchange& head(int status, const Headers& headers);
  // Bytes of the body, as they are. A HEAD request gets none.
  Exchange& send(std::string_view bytes);
  // Bytes that need not be HTTP.
  Exchange& raw(std::string_view bytes);
  Exchange& wait_for(const Gate& gate);
  void hang_up() { open_ = false; }

 private:
  Origin& origin_;
  Wire& wire_;
  const Request& request_;
  bool open_ = true;
};

// Runs on the origin's threads, perhaps on several at once and perhaps after the body of the test
// has returned, so it must capture by value.
using Script = std::function<void(Exchange&)>;

// Stands in for the whole internet: one loopback port that answers for any host, in plain HTTP or
// in TLS. Its certificate names the hosts in origin.cpp.
class Origin {
 public:
  Origin();
  ~Origin();

  [[nodiscard]] std::uint16_t port() const { return listener_.port(); }
  [[nodiscard]] const std::string& certificate_pem() const { return identity_.certificate_pem; }

  // Sets or replaces the script for a target. One without a query serves any query.
  // Other targets get a 404.
  void on(const std::string& target, Script script);
  // Every request from now on gets a 503.
  void go_down() { down_ = true; }

  // What has been asked so far: everything, or one path with any query.
  [[nodiscard]] std::vector<Request> requests(std::string_view path = "") const;
  // For a long run, in which the record would grow without end.
  void stop_recording() { records_ = false; }
  [[nodiscard]] std::size_t connections() const { return connections_; }
  [[nodiscard]] std::size_t body_bytes_sent() const { return body_bytes_sent_; }

 private:
  friend class Exchange;

  void accept_all();
  void converse(Descriptor socket);
  bool answer_one(Wire& wire);
  Script record_and_route(const Request& request);

  Identity identity_;
  Listener listener_;
  std::atomic<bool> down_ = false;
  std::atomic<bool> records_ = true;
  std::atomic<bool> stopping_ = false;
  std::atomic<std::size_t> connections_ = 0;
  std::atomic<std::size_t> body_bytes_sent_ = 0;

  mutable std::mutex mutex_;
  std::map<std::string, Script, std::less<>> scripts_;
  std::vector<Request> requests_;
  std::set<int> open_sockets_;
  std::set<std::thread::id> ended_;  // Conversations that are yet to be joined.

  std::vector<std::jthread> conversations_;  // The acceptor's, until it has been joined.
  std::thread acceptor_;
};

}  // namespace mm::test
