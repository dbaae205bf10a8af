#include "server/upstream/exchange.h"

#include <fmt/format.h>

#include <boost/asio/post.hpp>

#include "common/text.h"
#include "server/upstream/pooled_transfer.h"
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

// HTTP/2 has names in lower case. Some clients of HTTP/1.1 know only the usual spelling.
std::string capitalised(std::string_view name) {
  if (name == "etag") return "ETag";
  if (name == "www-authenticate") return "WWW-Authenticate";
  std::string usual(name);
  for (std::size_t at = 0; at < usual.size(); ++at) {
    if (at == 0 || usual[at - 1] == '-') usual[at] = static_cast<char>(std::toupper(usual[at]));
  }
  return usual;
}

template <auto Member, class State>
std::size_t call_back(char* bytes, std::size_t /*one*/, std::size_t count, void* state) {
  return (static_cast<State*>(state)->*Member)({bytes, count});
}

}  // namespace

class Exchange::State final : private PooledTransfer {
 public:
  State(const Executor& executor, const UpstreamConfig& upstream_config, const Outgoing& request)
      : PooledTransfer(executor, upstream_config, request) {
    set(CURLOPT_BUFFERSIZE, static_cast<long>(receive_size));
    std::vector<std::string> lines = header_lines(request, upstream_config);
    sign(handle(), request.signing, "", lines);
    set_list(CURLOPT_HTTPHEADER, lines);
    set(CURLOPT_HEADERFUNCTION, call_back<&State::on_header, State>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, call_back<&State::on_body, State>);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    if (request.method == "HEAD") set(CURLOPT_NOBODY, 1L);
    if (request.has_body) prepare_upload(request.body_size);
    if (request.cookies) {
      set(CURLOPT_COOKIEFILE, "");
      for (const std::string& cookie : *request.cookies) set(CURLOPT_COOKIELIST, cookie.c_str());
    }
    start();
  }
  State(const State&) = delete;
  ~State() override { stop(); }

  Task<bool> write(std::string_view piece, Duration timeout) {
    upload_ = piece;
    upload_ended_ = piece.empty();
    resume(CURLPAUSE_SEND);
    const Instant deadline = now() + timeout;
    while (!upload_.empty() && !has_head_ && !outcome()) co_await wait(deadline);
    const bool taken = std::exchange(upload_, {}).empty();
    co_return taken && !has_head_ && !outcome();
  }

  Task<Result<UpstreamHead>> head(Duration timeout) {
    const Instant deadline = now() + timeout;
    while (!is_answered()) co_await wait(deadline);
    is_head_handed_over_ = has_head_;
    if (has_head_) co_return head_;
    co_return failure().value_or(
        Error{Errc::broken_off, "upstream hung up within its answer's header", "try again"});
  }

  [[nodiscard]] bool is_answered() const { return has_head_ || outcome(); }

  Task<> await_head(Instant deadline) {
    while (!is_answered() && now() < deadline) co_await idle_until(deadline);
  }

  [[nodiscard]] std::vector<std::string> cookies() const {
    curl_slist* first = nullptr;
    curl_easy_getinfo(handle(), CURLINFO_COOKIELIST, &first);
    const CurlList list(first, curl_slist_free_all);
    std::vector<std::string> lines;
    for (const curl_slist* item = first; item != nullptr; item = item->next)
      lines.emplace_back(item->data);
    return lines;
  }

  Task<Result<std::string_view>> read(Duration timeout) {
    resume(CURLPAUSE_RECV);
    const Instant deadline = now() + timeout;
    // The last piece waits until the connection has been checked for excess bytes.
    while ((arrived_.empty() || received_ == length_) && !outcome()) co_await wait(deadline);
    if (const std::optional<Error> error = failure(); error && arrived_.empty()) co_return *error;
    handed_over_.swap(arrived_);
    arrived_.clear();
    co_return std::string_view(handed_over_);
  }

  Task<> await_end(Duration timeout) {
    const Instant deadline = now() + timeout;
    while (!outcome() && paused_ == CURLPAUSE_CONT && now() < deadline)
      co_await idle_until(deadline);
  }

  void cancel() {
    arrived_.clear();
    PooledTransfer::cancel();
  }

 private:
  bool forget_response() override {
    arrived_.clear();
    if (is_head_handed_over_) return false;
    head_ = {};
    field_.clear();
    has_head_ = false;
    head_size_ = received_ = 0;
    return true;
  }

  [[nodiscard]] bool promises_to_stay_open() const override {
    return protocol_ == "HTTP/1.1" && length_ && head_.status / 100 == 2 &&
           !head_.headers.lists("Connection", "close") &&
           !head_.headers.lists("Proxy-Connection", "close");
  }

  void prepare_upload(std::optional<std::uint64_t> size) {
    set(CURLOPT_UPLOAD, 1L);
    set(CURLOPT_INFILESIZE_LARGE, size ? static_cast<curl_off_t>(*size) : curl_off_t{-1});
    set(CURLOPT_READFUNCTION, call_back<&State::on_upload, State>);
    set(CURLOPT_READDATA, this);
  }

  [[nodiscard]] std::optional<Error> failure() const {
    const std::optional<Result<void>>& result = outcome();
    if (result && result->has_error()) return result->error();
    return std::nullopt;
  }

  void resume(int direction) {
    if ((paused_ & direction) == 0 || outcome()) return;
    paused_ &= ~direction;
    curl_easy_pause(handle(), paused_);
  }

  std::size_t on_header(std::span<char> bytes) {
    if (has_head_) return bytes.size();  // A trailer.
    head_size_ += bytes.size();
    if (head_size_ > head_limit) {
      fail({Errc::protocol, "upstream's header is over " + format_size(head_limit),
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
    if (outcome()) return;
    if (line.empty()) {
      has_head_ = head_.status >= 200;
      upstream_metrics::answer(url(), head_.status);
      if (!has_head_) head_ = {};  // That was an interim answer.
      if (has_head_) note_framing();
      wake();
    } else if (head_.status == 0) {
      protocol_ = cut(line, ' ').first;
      const auto [code, reason] = cut(trim(cut(line, ' ').second), ' ');
      head_.status = static_cast<int>(parse_number(code.substr(0, 3)).value_or(502));
      head_.reason = printable(reason.substr(0, 100));
    } else {
      field_ = line;
    }
  }

  // HTTP/2 marks the end of a body as chunks do, so callers need know only HTTP/1.1.
  void note_framing() {
    const Result<std::optional<std::uint64_t>> length = body_length(head_.headers);
    length_ = length ? *length : std::nullopt;
    if (protocol_ == "HTTP/2" && !head_.headers.has("Content-Length"))
      head_.headers.set("Transfer-Encoding", "chunked");
  }

  void take_field(std::string_view line) {
    const auto [spelling, value] = cut(line, ':');
    const std::string_view name = trim(spelling);
    if (name != spelling &&
        (iequals(name, "Transfer-Encoding") || iequals(name, "Content-Length"))) {
      fail({Errc::protocol, "upstream's framing can be read in two ways", "check the URL"});
    } else if (iequals(name, "Content-Encoding") && head_.headers.has(name)) {
      head_.headers.set(name, fmt::format("{}, {}", head_.headers.get(name), trim(value)));
    } else {
      head_.headers.add(protocol_ == "HTTP/2" ? capitalised(name) : std::string(name), trim(value));
    }
  }

  std::size_t on_body(std::span<char> bytes) {
    if (arrived_.size() >= backlog_limit) {
      paused_ |= CURLPAUSE_RECV;
      return CURL_WRITEFUNC_PAUSE;
    }
    if (arrived_.empty()) wake();
    received_ += bytes.size();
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
    wake();
    return count;
  }

  int paused_ = CURLPAUSE_CONT;
  std::string_view upload_;
  bool upload_ended_ = false;
  UpstreamHead head_;
  std::string field_;  // The next line may continue it.
  std::size_t head_size_ = 0;
  bool has_head_ = false;
  bool is_head_handed_over_ = false;
  std::string protocol_;
  std::optional<std::uint64_t> length_;
  std::uint64_t received_ = 0;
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

Task<> Exchange::write_all(std::string_view body, Duration timeout) {
  const bool wants_more = co_await write(body, timeout);
  if (wants_more && !body.empty()) co_await write("", timeout);
}

bool Exchange::is_answered() const { return state_->is_answered(); }

Task<> Exchange::await_head(Instant deadline) { return state_->await_head(deadline); }

std::vector<std::string> Exchange::cookies() const { return state_->cookies(); }

Task<> Exchange::await_end(Duration timeout) { return state_->await_end(timeout); }
void Exchange::cancel() { state_->cancel(); }

void prepare_for_exchanges(const Executor& executor) {
  asio::post(executor, [executor] { CurlMulti::of(executor); });
}

}  // namespace mm
