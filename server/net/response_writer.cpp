#include "server/net/response_writer.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/on_exit.h"
#include "common/units.h"
#include "server/http/status.h"

namespace mm {
namespace {

constexpr std::uint64_t read_ahead = 2 * mib;

thread_local std::uint64_t files_being_sent = 0;

// How much of a file is sent before yielding to the thread's other connections. A round of all
// transfers stays short, since a new request waits for several rounds.
std::uint64_t turn_size() {
  constexpr std::uint64_t page = 4 * kib;
  return std::clamp(32 * mib / files_being_sent / page * page, 64 * kib, Responder::max_write_size);
}

std::string_view date_field() {
  thread_local std::time_t made = 0;
  thread_local std::string field;
  const std::time_t second = std::time(nullptr);
  if (std::exchange(made, second) != second) field = "Date: " + http_date(wall_time()) + "\r\n";
  return field;
}

void append(std::string& text, std::uint64_t number) {
  const fmt::format_int digits(number);
  text.append(digits.data(), digits.size());
}

constexpr std::string_view protocol_name = "HTTP/1.1 ";

// Before Python 3.13, urllib takes a cut TLS stream for the end of the body, whatever its length,
// and a killed server can send no alert. urllib does notice a missing last chunk. Programs replace
// its User-Agent, so it is recognised by its other fields.
bool overlooks_cuts(const Request& request) {
  const std::optional<Interception>& tunnel = request.peer.interception;
  return (tunnel ? tunnel->tls : request.peer.tls) &&
         request.headers.get("Accept-Encoding") == "identity" &&
         request.headers.lists("Connection", "close") && !request.headers.has("Accept");
}

}  // namespace

void ResponseWriter::start(Transport& transport) {
  transport_ = &transport;
  pending_.clear();
  status_ = 0;
  body_bytes_ = 0;
  finished_ = false;
  length_.reset();
  first_byte_.reset();
  early_bytes_ = 0;
  early_head_.reset();
}

ResponseWriter::Framing ResponseWriter::framing_for(const Request& request,
                                                    const ExpectedHead& head) {
  if (request.version < 11) return head.length ? Framing::length : Framing::close;
  const bool needs_chunks = !head.length || (head.status / 100 == 2 && overlooks_cuts(request));
  return needs_chunks ? Framing::chunks : Framing::length;
}

void ResponseWriter::add_status_line(int status, std::string_view reason) {
  append(pending_.append(protocol_name.substr(early_bytes_)), status);
  pending_.append(" ").append(reason.empty() ? usual_reason(status) : reason).append("\r\n");
}

// Given both a length and chunks, urllib uses the chunks, and its callers still find the length.
void ResponseWriter::add_framing(const ExpectedHead& head) {
  if (head.length) {
    append(pending_.append("Content-Length: "), *head.length);
    pending_ += "\r\n";
  }
  if (framing_ == Framing::chunks) pending_ += "Transfer-Encoding: chunked\r\n";
}

// Interim responses would be simpler, but several clients take one for the final response.
bool ResponseWriter::advance_head(const Request& request,
                                  const std::optional<ExpectedHead>& expected) {
  if (status_ != 0 || request.is_head()) return false;
  if (early_head_) {
    pending_ += '.';
  } else if (early_bytes_ < protocol_name.size()) {
    pending_ += protocol_name[early_bytes_++];
  } else if (expected && framing_for(request, *expected) != Framing::close) {
    // The framing comes first, so that a head that is cut off is not an empty file.
    early_head_ = expected;
    framing_ = framing_for(request, *expected);
    add_status_line(expected->status, "");
    add_framing(*expected);
    pending_ += "Modelmirror-Checking: .";
  }
  return !pending_.empty();
}

void ResponseWriter::begin(const Request& request, const ResponseHead& head, bool keep_alive) {
  const bool opens_tunnel = head.status == 200 && request.method == std::string_view("CONNECT");
  const bool never_has_body = head.status == 204 || head.status == 304 || opens_tunnel;
  status_ = head.status;
  length_ = head.length;
  if (early_head_) {
    const bool has_other_length = early_head_->length && early_head_->length != head.length;
    failed_ = failed_ || early_head_->status != head.status || has_other_length;
    pending_ += "\r\n";
  } else {
    const ExpectedHead framed{head.status, head.length};
    framing_ =
        never_has_body || request.is_head() ? Framing::no_body : framing_for(request, framed);
    add_status_line(head.status, head.reason);
    if (!never_has_body) add_framing(framed);
  }
  keep_alive_ = opens_tunnel || (keep_alive && framing_ != Framing::close);

  pending_.append(date_field()).append(head.fields).append(head.more_fields);
  if (!keep_alive_) {
    pending_ += "Connection: close\r\n";
  } else if (request.version < 11 && !opens_tunnel) {
    pending_ += "Connection: keep-alive\r\n";
  }
  pending_ += "\r\n";
}

// True if that many bytes may follow; if so, their framing has been queued.
bool ResponseWriter::announce(std::uint64_t count) {
  if (!first_byte_ && status_ != 0) first_byte_ = now();
  if (length_ && count > *length_ - body_bytes_) failed_ = true;
  if (framing_ == Framing::chunks && count != 0) pending_ += fmt::format("{:x}\r\n", count);
  return !failed_;
}

bool ResponseWriter::sent(bool succeeded, std::uint64_t count) {
  failed_ = failed_ || !succeeded;
  pending_.clear();
  if (succeeded) body_bytes_ += count;
  if (framing_ == Framing::chunks && count != 0) pending_ = "\r\n";
  return succeeded;
}

Task<bool> ResponseWriter::write(std::string_view bytes) {
  if (framing_ == Framing::no_body) bytes = {};
  if (!announce(bytes.size())) co_return false;
  const bool written = co_await transport_->write(pending_, bytes);
  if (!sent(written, bytes.size())) co_return false;
  // Some clients hand a chunk over only once its line has ended.
  if (pending_.empty()) co_return true;
  co_return sent(co_await transport_->write(pending_, ""), 0);
}

Task<bool> ResponseWriter::write(const File& file, ByteRange range) {
  if (framing_ == Framing::no_body) co_return true;
  ++files_being_sent;
  const OnExit ended([] { --files_being_sent; });
  while (!range.empty()) {
    const ByteRange turn = range.first(turn_size());
    if (!file.is_cached(turn)) {
      const ByteRange ahead = range.first(read_ahead);
      const Result<void> read = co_await disk_.run(&File::prefetch, file, ahead);
      if (!read) co_return false;  // The caller may go on with another copy of the file.
    }
    if (!announce(turn.size())) co_return false;
    const bool written = co_await transport_->write(pending_, file, turn);
    if (!sent(written, turn.size())) co_return false;
    range.begin = turn.end;
    if (!range.empty()) co_await yield();
  }
  co_return true;
}

Task<bool> ResponseWriter::finish(std::string_view last_bytes) {
  if (framing_ == Framing::no_body) last_bytes = {};
  if (framing_ != Framing::no_body && length_ && last_bytes.size() != *length_ - body_bytes_)
    co_return false;
  if (!announce(last_bytes.size())) co_return false;
  const std::size_t count = last_bytes.size();
  if (framing_ == Framing::chunks) {
    pending_.append(std::exchange(last_bytes, {}))
        .append(count == 0 ? "0\r\n\r\n" : "\r\n0\r\n\r\n");
  }
  finished_ = sent(co_await transport_->write(pending_, last_bytes), count);
  co_return finished_;
}

}  // namespace mm
