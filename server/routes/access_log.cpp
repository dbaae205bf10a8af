#include "server/routes/access_log.h"

#include <fmt/compile.h>

#include <condition_variable>
#include <mutex>

#include "common/text.h"
#include "common/units.h"
#include "server/metrics/log.h"
#include "server/metrics/metrics.h"

namespace mm {
namespace {

constexpr std::size_t backlog_limit = 8 * mib;
constexpr Duration batch_interval = 20ms;

metrics::Counter dropped_lines(
    "log_lines_dropped_total",
    "Lines of the access log that were dropped, as it was read too slowly.");

std::string_view timestamp() {
  thread_local std::time_t made = 0;
  thread_local std::string text;
  const std::time_t second = std::time(nullptr);
  if (std::exchange(made, second) != second) text = iso_date(wall_time());
  return text;
}

std::string_view or_dash(std::string_view text) { return text.empty() ? "-" : text; }

void format_text(fmt::memory_buffer& line, const RequestContext& context, Instant::duration took,
                 std::string_view cause) {
  const auto microseconds = std::chrono::floor<std::chrono::microseconds>(took).count();
  const Responder& client = context.client;
  const auto out = fmt::appender(line);
  fmt::format_to(out, FMT_COMPILE("{} {} {} {} {} {} {}B {}.{:03}ms"), timestamp(),
                 context.request.peer.name, or_dash(context.request.method), or_dash(context.url),
                 client.status(), name_of(context.outcome), client.body_bytes(),
                 microseconds / 1000, microseconds % 1000);
  if (!client.finished()) line.append(std::string_view(" aborted"));
  if (!context.job.empty()) fmt::format_to(out, " job={:?}", context.job);
  if (!cause.empty()) fmt::format_to(out, " cause={:?}", printable(cause));
  line.push_back('\n');
}

void append_member(fmt::memory_buffer& line, std::string_view name, std::string_view text) {
  if (text.empty()) return;
  fmt::format_to(fmt::appender(line), FMT_COMPILE(R"(,"{}":)"), name);
  append_json_string(line, text);
}

void format_json(fmt::memory_buffer& line, const RequestContext& context, Instant::duration took,
                 std::string_view cause) {
  const auto microseconds = std::chrono::floor<std::chrono::microseconds>(took).count();
  const Responder& client = context.client;
  const auto out = fmt::appender(line);
  fmt::format_to(out, FMT_COMPILE(R"({{"time":"{}","level":"info","message":"request")"),
                 timestamp());
  append_member(line, "client", context.request.peer.name);
  append_member(line, "method", context.request.method);
  append_member(line, "url", context.url);
  fmt::format_to(
      out,
      FMT_COMPILE(R"(,"status":{},"outcome":"{}","bytes":{},"duration_ms":{}.{:03},"aborted":{})"),
      client.status(), name_of(context.outcome), client.body_bytes(), microseconds / 1000,
      microseconds % 1000, !client.finished());
  append_member(line, "job", context.job);
  append_member(line, "cause", cause);
  line.append(std::string_view("}\n"));
}

}  // namespace

struct AccessLog::Backlog {
  std::mutex mutex;
  std::condition_variable changed;
  std::string lines;
  std::uint64_t dropped = 0;
  bool closing = false;
  bool closed = false;
};

AccessLog::AccessLog(int fd, LogFormat format) : format_(format) {
  if (fd < 0) return;
  backlog_ = std::make_shared<Backlog>();
  writer_ = std::thread(write_out, backlog_, fd, format);
}

AccessLog::~AccessLog() {
  if (!backlog_) return;
  std::unique_lock lock(backlog_->mutex);
  backlog_->closing = true;
  backlog_->changed.notify_all();
  // A pipe that nobody reads must not keep the server from stopping.
  if (backlog_->changed.wait_for(lock, 1s, [this] { return backlog_->closed; })) {
    lock.unlock();
    writer_.join();
  } else {
    writer_.detach();
  }
}

void AccessLog::record(const RequestContext& context, Instant::duration took,
                       std::string_view cause) {
  if (!backlog_) return;
  fmt::memory_buffer line;
  (format_ == LogFormat::json ? format_json : format_text)(line, context, took, cause);

  const std::scoped_lock lock(backlog_->mutex);
  if (backlog_->lines.empty()) backlog_->changed.notify_all();
  if (backlog_->lines.size() < backlog_limit) {
    backlog_->lines.append(line.data(), line.size());
  } else {
    ++backlog_->dropped;
    dropped_lines.add();
  }
}

void AccessLog::write_out(const std::shared_ptr<Backlog>& backlog, int fd, LogFormat format) {
  const LogOutput output(fd);
  std::string batch;
  std::unique_lock lock(backlog->mutex);
  while (!backlog->closing || !backlog->lines.empty()) {
    backlog->changed.wait(lock, [&] { return backlog->closing || !backlog->lines.empty(); });
    backlog->changed.wait_for(lock, batch_interval, [&] { return backlog->closing; });
    batch.swap(backlog->lines);
    if (const std::uint64_t dropped = std::exchange(backlog->dropped, 0)) {
      batch +=
          log_line(format, wall_time(), "warning",
                   fmt::format("{} lines were dropped, as the log is read too slowly", dropped));
    }
    lock.unlock();
    output.write(batch);
    batch.clear();
    lock.lock();
  }
  backlog->closed = true;
  backlog->changed.notify_all();
}

}  // namespace mm
