#include "server/upstream/exchange.h"

#include <fmt/format.h>

#include <boost/asio/post.hpp>

#include "common/text.h"
#include "server/upstream/curl_easy.h"
#include "server/upstream/upstream_metrics.h"

namespace mm {
namespace {

constexpr std::size_t receive_size = 128 * kib;
// How much may wait for a slow reader before the transfer is paused. More arrives while even a fast
// reader is being woken, and libcurl copies twice whatever a pause makes it keep.
constexpr std::size_t backlog_limit = 4 * receive_size;
constexpr std::size_t head_limit = 100 * kib;

std::vector<std::string> header_lines(const Outgoing& request,
                                      const UpstreamConfig& upstream_config) {
  // A bare "Name:" keeps libcurl from adding that field, and "Name;" sends it empty.
  std::vector<std::string> lines = {"Expect:", "Via: " + upstream_config.via};
  if (!request.headers.has("Accept")) lines.emplace_back("Accept:");
  for (const Header& field : request.headers) {
    lines.push_back(field.value.empty() ? field.name + ";" : field.name + ": " + field.value);
  }
  return lines;
}

template <auto Member, class State>
std::size_t call_back(char* bytes, std::size_t /*one*/, std::size_t count, void* state) {
  return (static_cast<State*>(state)->*Member)({bytes, count});
}

}  // namespace

class Exchange::State {
 public:
  State(const Executor& executor, const UpstreamConfig& upstream_config, const Outgoing& request)
      : easy_(executor, upstream_config, request.url,
              request.is_for_parent ? Purpose::parent : Purpose::request) {
    // A paused HTTP/2 stream buffers without bound, and segments need connections of their own.
    easy_.set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    // What follows too short a Content-Length would be read as the answer to the next request.
    easy_.set(CURLOPT_FORBID_REUSE, 1L);
    easy_.set(CURLOPT_BUFFERSIZE, static_cast<long>(receive_size));
    std::vector<std::string> lines = header_lines(request, upstream_config);
    sign(easy_.handle(), request.signing, "", lines);
    easy_.set_list(CURLOPT_HTTPHEADER, lines);
    easy_.set(CURLOPT_HEADERFUNCTION, call_back<&State::on_header, State>);
    easy_.set(CURLOPT_HEADERDATA, this);
    easy_.set(CURLOPT_WRITEFUNCTION, call_back<&State::on_body, State>);
    easy_.set(CURLOPT_WRITEDATA, this);
    easy_.set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    if (request.method == "HEAD") easy_.set(CURLOPT_NOBODY, 1L);
    if (request.has_body) prepare_upload(request.body_size);
    easy_.start();
  }
  State(const State&) = delete;
  ~State() { easy_.stop(); }

  Task<bool> write(std::string_view piece, Duration timeout) {
    upload_ = piece;
    upload_ended_ = piece.empty();
    resume(CURLPAUSE_SEND);
    const Instant deadline = now() + timeout;
    while (!upload_.empty() && !has_head_ && !easy_.outcome()) co_await easy_.wait(deadline);
    const bool taken = std::exchange(upload_, {}).empty();
    co_return taken && !has_head_ && !easy_.outcome();
  }

  Task<Result<UpstreamHead>> head(Duration timeout) {
    const Instant deadline = now() + timeout;
    while (!has_head_ && !easy_.outcome()) co_await easy_.wait(deadline);
    if (has_head_) co_return head_;
    co_return failure().value_or(
        Error{Errc::broken_off, "upstream hung up within its answer's header", "try again"});
  }

  Task<Result<std::string_view>> read(Duration timeout) {
    resume(CURLPAUSE_RECV);
    const Instant deadline = now() + timeout;
    while (arrived_.empty() && !easy_.outcome()) co_await easy_.wait(deadline);
    if (const std::optional<Error> error = failure(); error && arrived_.empty()) co_return *error;
    handed_over_.swap(arrived_);
    arrived_.clear();
    co_return std::string_view(handed_over_);
  }

  void cancel() {
    arrived_.clear();
    easy_.cancel();
  }

 private:
  void prepare_upload(std::optional<std::uint64_t> size) {
    easy_.set(CURLOPT_UPLOAD, 1L);
    easy_.set(CURLOPT_INFILESIZE_LARGE, size ? static_cast<curl_off_t>(*size) : curl_off_t{-1});
    easy_.set(CURLOPT_READFUNCTION, call_back<&State::on_upload, State>);
    easy_.set(CURLOPT_READDATA, this);
  }

  [[nodiscard]] std::optional<Error> failure() const {
    const std::optional<Result<void>>& outcome = easy_.outcome();
    if (outcome && outcome->has_error()) return outcome->error();
    return std::nullopt;
  }

  void resume(int direction) {
    if ((paused_ & direction) == 0 || easy_.outcome()) return;
    paused_ &= ~direction;
    curl_easy_pause(easy_.handle(), paused_);
  }

  std::size_t on_header(std::span<char> bytes) {
    if (has_head_) return bytes.size();  // A trailer.
    head_size_ += bytes.size();
    if (head_size_ > head_limit) {
      easy_.fail({Errc::protocol, "upstream's header is over " + format_size(head_limit),
                  "check the URL"});
      return 0;
    }
    take_line(trim({bytes.data(), bytes.size()}, "\r\n"));
    return bytes.size();
  }

  // libcurl takes the framing off the body, so a line must mean here what it means there.
  void take_line(std::string_view line) {
    if (line.starts_with(' ') || line.starts_with('\t')) {
      if (!field_.empty()) field_.append(" ").append(trim(line));
      return;
    }
    if (!field_.empty()) take_field(std::exchange(field_, {}));
    if (easy_.outcome()) return;
    if (line.empty()) {
      has_head_ = head_.status >= 200;
      upstream_metrics::answer(easy_.url(), head_.status);
      if (!has_head_) head_ = {};  // That was an interim answer.
      easy_.wake();
    } else if (head_.status == 0) {
      const auto [code, reason] = cut(trim(cut(line, ' ').second), ' ');
      head_.status = static_cast<int>(parse_number(code.substr(0, 3)).value_or(502));
      head_.reason = printable(reason.substr(0, 100));
    } else {
      field_ = line;
    }
  }

  void take_field(std::string_view line) {
    const auto [spelling, value] = cut(line, ':');
    const std::string_view name = trim(spelling);
    if (name != spelling &&
        (iequals(name, "Transfer-Encoding") || iequals(name, "Content-Length"))) {
      easy_.fail({Errc::protocol, "upstream's framing can be read in two ways", "check the URL"});
    } else if (iequals(name, "Content-Encoding") && head_.headers.has(name)) {
      head_.headers.set(name, fmt::format("{}, {}", head_.headers.get(name), trim(value)));
    } else {
      head_.headers.add(name, trim(value));
    }
  }

  std::size_t on_body(std::span<char> bytes) {
    if (arrived_.size() >= backlog_limit) {
      paused_ |= CURLPAUSE_RECV;
      return CURL_WRITEFUNC_PAUSE;
    }
    if (arrived_.empty()) easy_.wake();
    upstream_metrics::received(bytes.size());
    arrived_.append(bytes.data(), bytes.size());
    return bytes.size();
  }

  std::size_t on_upload(std::span<char> room) {
    if (upload_.empty() && !upload_ended_) {
      paused_ |= CURLPAUSE_SEND;
      return CURL_READFUNC_PAUSE;
    }
    const std::size_t count = upload_.copy(room.data(), room.size());
    upload_.remove_prefix(count);
    easy_.wake();
    return count;
  }

  CurlEasy easy_;
  int paused_ = CURLPAUSE_CONT;
  std::string_view upload_;
  bool upload_ended_ = false;
  UpstreamHead head_;
  std::string field_;  // The next line may continue it.
  std::size_t head_size_ = 0;
  bool has_head_ = false;
  std::string arrived_;
  std::string handed_over_;
};

Exchange::Exchange(const Executor& executor, const UpstreamConfig& upstream_config,
                   const Outgoing& request)
    : state_(std::make_unique<State>(executor, upstream_config, request)) {}
Exchange::Exchange(Exchange&&) noexcept = default;
Exchange& Exchange::operator=(Exchange&&) noexcept = default;
Exchange::~Exchange() = default;

Task<bool> Exchange::write(std::string_view piece, Duration timeout) {
  return state_->write(piece, timeout);
}

Task<Result<UpstreamHead>> Exchange::head(Duration timeout) { return state_->head(timeout); }

Task<Result<std::string_view>> Exchange::read(Duration timeout) { return state_->read(timeout); }

void Exchange::cancel() { state_->cancel(); }

void prepare_for_exchanges(const Executor& executor) {
  asio::post(executor, [executor] { CurlMulti::of(executor); });
}

}  // namespace mm
