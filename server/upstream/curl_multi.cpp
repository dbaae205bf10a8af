#include "server/upstream/curl_multi.h"

#include <sys/epoll.h>

#include <array>
#include <span>

namespace mm {
namespace {

CURLM* new_multi() {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURLM* multi = initialised == CURLE_OK ? curl_multi_init() : nullptr;
  if (multi == nullptr) throw std::runtime_error("libcurl could not be set up");
  return multi;
}

int curl_events(std::uint32_t events) {
  return ((events & (EPOLLIN | EPOLLHUP | EPOLLERR)) != 0 ? CURL_CSELECT_IN : 0) |
         ((events & EPOLLOUT) != 0 ? CURL_CSELECT_OUT : 0);
}

}  // namespace

asio::io_context::id CurlMulti::id;

CurlMulti& CurlMulti::of(const Executor& executor) {
  return asio::use_service<CurlMulti>(executor.context());
}

CurlMulti::CurlMulti(asio::io_context& context)
    : service(context),
      multi_(new_multi()),
      sockets_(context.get_executor(), ::epoll_create1(EPOLL_CLOEXEC)),
      timer_(context.get_executor()),
      trim_timer_(context.get_executor()) {
  const curl_socket_callback on_socket = [](CURL*, curl_socket_t socket, int what, void* self,
                                            void*) {
    static_cast<CurlMulti*>(self)->watch(socket, what);
    return 0;
  };
  const curl_multi_timer_callback on_timer = [](CURLM*, long milliseconds, void* self) {
    static_cast<CurlMulti*>(self)->schedule(milliseconds);
    return 0;
  };
  curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, on_socket);
  curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, on_timer);
  curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, 64L);  // In each group.
  // One request at a time on a connection. Segments need connections of their own, and a paused
  // stream would be buffered in memory while another stream keeps reading.
  curl_multi_setopt(multi_, CURLMOPT_PIPELINING, static_cast<long>(CURLPIPE_NOTHING));
  wait_for_sockets();
  trim_pool();
}

CurlMulti::~CurlMulti() {
  pool_.close_idle();
  curl_multi_cleanup(multi_);
}

void CurlMulti::shutdown() { stopped_ = true; }

void CurlMulti::add(CURL* transfer, Owner& owner) {
  curl_easy_setopt(transfer, CURLOPT_PRIVATE, &owner);
  if (curl_multi_add_handle(multi_, transfer) != CURLM_OK) owner.on_done(CURLE_OUT_OF_MEMORY);
}

void CurlMulti::remove(CURL* transfer) { curl_multi_remove_handle(multi_, transfer); }

void CurlMulti::watch(curl_socket_t socket, int what) {
  const int set = sockets_.native_handle();
  epoll_event event{.data = {.fd = socket}};
  if ((what & CURL_POLL_IN) != 0) event.events |= EPOLLIN;
  if ((what & CURL_POLL_OUT) != 0) event.events |= EPOLLOUT;
  if (event.events == 0) {
    ::epoll_ctl(set, EPOLL_CTL_DEL, socket, nullptr);
  } else if (::epoll_ctl(set, EPOLL_CTL_MOD, socket, &event) != 0) {
    ::epoll_ctl(set, EPOLL_CTL_ADD, socket, &event);
  }
}

void CurlMulti::schedule(long milliseconds) {
  if (stopped_) return;
  timer_.cancel();
  if (milliseconds < 0) return;
  timer_.expires_after(Duration(milliseconds));
  timer_.async_wait([this](const boost::system::error_code& error) {
    if (!error) act(CURL_SOCKET_TIMEOUT, 0);
  });
}

void CurlMulti::trim_pool() {
  pool_.trim();
  trim_timer_.expires_after(ConnectionPool::longest_idle / 3);
  trim_timer_.async_wait([this](const boost::system::error_code& error) {
    if (!error) trim_pool();
  });
}

void CurlMulti::wait_for_sockets() {
  sockets_.async_wait(asio::posix::descriptor_base::wait_read, [this](const auto& error) {
    if (error) return;
    std::array<epoll_event, 64> events{};
    const int count = ::epoll_wait(sockets_.native_handle(), events.data(), events.size(), 0);
    for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
      act(event.data.fd, curl_events(event.events));
    }
    wait_for_sockets();
  });
}

void CurlMulti::act(curl_socket_t socket, int events) {
  int count = 0;
  curl_multi_socket_action(multi_, socket, events, &count);
  while (const CURLMsg* message = curl_multi_info_read(multi_, &count)) {
    Owner* owner = nullptr;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
    owner->on_done(message->data.result);
  }
}

}  // namespace mm
