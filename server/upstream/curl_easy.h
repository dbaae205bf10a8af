#pragma once

#include <array>

#include "common/async_event.h"
#include "server/policy/address_filter.h"
#include "server/upstream/curl_multi.h"
#include "server/upstream/curl_options.h"
#include "server/upstream/exchange.h"

namespace mm {

// One libcurl transfer, set up to reach a URL as the operator allows.
class CurlEasy : public CurlMulti::Owner {
 public:
  CurlEasy(const Executor& executor, const UpstreamConfig& upstream_config, Url url,
           Purpose purpose);
  CurlEasy(const CurlEasy&) = delete;
  ~CurlEasy() override;

  template <class Value>
  void set(CURLoption option, Value value) {
    if (curl_easy_setopt(handle(), option, value) != CURLE_OK) fail(unsupported(option));
  }
  void set_list(CURLoption option, const std::vector<std::string>& items);

  void start();
  // Nothing is called back after this.
  void stop();
  void fail(Error error);
  // Ends the transfer with an error that is not blamed on upstream.
  void cancel();

  // Waits for a callback or the end. At the deadline the transfer fails.
  Task<> wait(Instant deadline);
  // The same, but the deadline is no failure.
  Task<> idle_until(Instant deadline) { return changed_.wait(changed_.epoch(), deadline); }
  void wake() { changed_.notify(); }

  [[nodiscard]] const Url& url() const { return url_; }
  [[nodiscard]] CURL* handle() const { return handle_.get(); }
  // Empty while the transfer runs.
  [[nodiscard]] const std::optional<Result<void>>& outcome() const { return outcome_; }

 protected:
  // Has the transfer use the named group of this thread's connection pool.
  ConnectionGroup& join_group(const std::string& name);
  void on_done(CURLcode code) override;

 private:
  static Error unsupported(CURLoption option);
  curl_socket_t open_socket(const curl_sockaddr& address);
  [[nodiscard]] Error error_for(CURLcode code) const;

  CurlMulti& multi_;
  const UpstreamConfig& upstream_config_;
  Url url_;
  Purpose purpose_;
  std::vector<CurlList> lists_;
  std::array<char, CURL_ERROR_SIZE> detail_{};
  std::shared_ptr<ConnectionGroup> group_;  // Outlives the handle.
  std::unique_ptr<CURL, void (*)(CURL*)> handle_;
  std::optional<Error> refusal_;
  std::optional<Result<void>> outcome_;
  AsyncEvent changed_;
};

}  // namespace mm
