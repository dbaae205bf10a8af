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

// How much of a file is sent before the others on this thread have a turn. A lap of them all stays
// short, since a new request waits for several.
std::uint64_t turn_size() {
  constexpr std::uint64_t page = 4 * kib;
  return std::clamp(32 * mib / files_being_sent / page * page, 64 * kib, 2 * mib);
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

}  // namespace

void ResponseWriter::start(Transport& transport) {
  transport_ = &transport;
  pending_.clear();
  status_ = 0;
  body_bytes_ = 0;
  finished_ = false;
}

void ResponseWriter::begin(const Request& request, const ResponseHead& head, bool keep_alive) {
  const bool opens_tunnel = head.status == 200 && request.method == std::string_view("CONNECT");
  const bool never_has_body = head.status == 204 || head.status == 304 || opens_tunnel;
  status_ = head.status;
  length_ = head.length.value_or(0);
  if (never_has_body || request.is_head()) {
    framing_ = Framing::no_body;
  } else if (head.length) {
    framing_ = Framing::length;
  } else {
    framing_ = request.version >= 11 ? Framing::chunks : Framing::close;
  }
  keep_alive_ = opens_tunnel || (keep_alive && framing_ != Framing::close);

  append(pending_.assign("HTTP/1.1 "), head.status);
  pending_.append(" ").append(head.reason.empty() ? usual_reason(head.status) : head.reason);
  pending_.append("\r\n").append(date_field()).append(head.fields).append(head.more_fields);
  if (head.length && !never_has_body) {
    append(pending_.append("Content-Length: "), length_);
    pending_ += "\r\n";
  }
  if (framing_ == Framing::chunks) pending_ += "Transfer-Encoding: chunked\r\n";
  if (!keep_alive_) {
    pending_ += "Connection: close\r\n";
  } else if (request.version < 11 && !opens_tunnel) {
    pending_ += "Connection: keep-alive\r\n";
  }
  pending_ += "\r\n";
}

// Whether that many bytes may follow; if so, their framing is pending.
bool ResponseWriter::announce(std::uint64_t count) {
  if (framing_ == Framing::length && count > length_ - body_bytes_) failed_ = true;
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
      if (!read) co_return sent(false, 0);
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
  if (framing_ == Framing::length && last_bytes.size() != length_ - body_bytes_) co_return false;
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
