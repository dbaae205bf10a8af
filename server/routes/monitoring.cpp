#include "server/routes/monitoring.h"

#include <spdlog/spdlog.h>

#include "common/version.h"
#include "server/http/messages.h"
#include "server/http/status.h"
#include "server/metrics/metrics.h"
#include "server/routes/admission.h"
#include "server/routes/api/api.h"

namespace mm {
namespace {

// Anyone may request /readyz, so the disk is checked at most this often.
constexpr Duration check_interval = 1s;

std::vector<std::string_view> outcome_names() {
  std::vector<std::string_view> names(TrafficLog::Totals().size());
  for (std::size_t at = 0; at < names.size(); ++at) names[at] = name_of(static_cast<Outcome>(at));
  return names;
}

metrics::Histogram first_byte_times("time_to_first_byte_seconds",
                                    "From a request's header to its response's first byte.",
                                    "outcome", outcome_names());
metrics::Counters errors("request_errors_total",
                         "Requests that were refused or failed, by the error's HTTP status.",
                         {"code"}, {"403", "404", "407", "502", "503", "504", "507"});
metrics::Counter aborted("aborted_responses_total",
                         "Responses that were begun and not finished, by either side's doing.");

// Uses a new connection, since an open one reads from its cache even if the file is gone or
// damaged.
Result<eviction::Usage> read_catalog_afresh(Store& store) {
  if (store.catalog().is_damaged()) {
    return Error{Errc::disk, store.folder().catalog().string() + " is damaged",
                 "stop the server, and put a backup in its place"};
  }
  return store.catalog().read([&](Database& /*open*/) {
    Database fresh(store.folder().catalog(), Database::Access::read);
    return eviction::usage(fresh);
  });
}

std::uint64_t unix_seconds(Time time) {
  return std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
}

void add_by_outcome(metrics::Page& page, const TrafficLog::Totals& totals,
                    std::uint64_t TrafficLog::Count::* field) {
  for (std::size_t at = 0; at < totals.size(); ++at) {
    const metrics::Label outcome{"outcome", name_of(static_cast<Outcome>(at))};
    page.sample(static_cast<double>(totals[at].*field), std::array{outcome});
  }
}

// What cannot be measured is left out: the rest is needed most when the disk is failing.
void add_disk(metrics::Page& page, Store& store) {
  if (const Result<eviction::Usage> usage = store.catalog().read(eviction::usage)) {
    page.gauge("stored_files", "Files in the store.", usage->blobs);
    page.gauge("stored_bytes", "Size of the files in the store.", usage->blob_bytes);
    page.gauge("unfinished_bytes", "Room set aside for unfinished files.", usage->partial_bytes);
  }
  if (const std::optional<std::uint64_t>& limit = store.settings().max_size) {
    page.gauge("max_size_bytes", "The setting --max-size.", *limit);
  }
  if (const Result<DiskSpace> space = store.disk().space(store.folder().path())) {
    page.gauge("disk_capacity_bytes", "Size of the data folder's file system.", space->capacity);
    page.gauge("disk_available_bytes", "Free space on that file system.", space->available);
    page.gauge("min_free_bytes", "The free space that eviction keeps there.",
               store.settings().min_free.value_or(space->capacity / 20));
  }
}

void add_bucket(metrics::Page& page, Fleet& fleet) {
  const Result<Fleet::Status> status = fleet.status();
  if (!status) return;
  page.gauge("bucket_up", "1 if the bucket answers, else 0.", status->bucket ? 1 : 0);
  page.gauge("bucket_uploads_waiting", "Versions and hashes that have yet to reach it.",
             status->waiting);
}

}  // namespace

void Monitoring::count(const RequestContext& context, const Error* error) {
  if (context.url.starts_with(api_prefix)) return;
  if (const std::optional<Instant> sent = context.client.first_byte())
    first_byte_times.observe(static_cast<std::size_t>(context.outcome), *sent - context.began);
  if (!context.client.finished()) aborted.add();
  if (error != nullptr) errors.add({std::to_string(status_of(*error).status)});
}

bool Monitoring::is_ready() {
  const std::scoped_lock lock(mutex_);
  if (now() < next_check_) return was_ready_;
  const Result<eviction::Usage> read = read_catalog_afresh(services_.store);
  if (was_ready_ && !read) spdlog::error("not ready: {}", read.error().message());
  if (!was_ready_ && read) spdlog::info("ready again");
  next_check_ = now() + check_interval;
  return was_ready_ = read.has_value();
}

std::string Monitoring::metrics_text() {
  metrics::Page page;
  page.begin("build_info", "gauge", "Always 1, with the version as a label.");
  page.sample(1, std::array{metrics::Label{"version", version()}});
  page.gauge("start_time_seconds", "When the server started, in Unix time.",
             unix_seconds(services_.traffic.began()));
  page.gauge("ready", "1 if /readyz says so, else 0.", is_ready() ? 1 : 0);
  page.gauge("ca_expiry_time_seconds", "When the CA expires, in Unix time.",
             unix_seconds(services_.ca_control.expires()));
  page.gauge("fills_running", "Files being fetched.", services_.fills.all().size());

  const TrafficLog::Totals totals = services_.traffic.totals();
  page.begin("requests_total", "counter", "Requests that have ended, less the admin API's.");
  add_by_outcome(page, totals, &TrafficLog::Count::requests);
  page.begin("response_bytes_total", "counter", "Body bytes of those requests' responses.");
  add_by_outcome(page, totals, &TrafficLog::Count::bytes);

  add_disk(page, services_.store);
  if (services_.fleet != nullptr) add_bucket(page, *services_.fleet);
  page.add_defined();
  return page.text();
}

Task<Result<void>> Monitoring::serve(RequestContext& context, const RequestTarget& address) {
  if (!context.request.only_reads()) co_return wrong_method("GET, HEAD");
  Response response;
  if (address.path() == "/readyz") {
    const bool ready = co_await services_.disk.run(&Monitoring::is_ready, *this);
    // The cause names a path on this machine, so it is only in the log.
    response = response_of("text/plain; charset=utf-8",
                           ready ? "ok\n" : "the catalog cannot be read; see the mirror's log\n",
                           ready ? 200 : 503);
    if (!ready) response.reason = "Mirror is not ready";
  } else {
    const Result<void> admitted = check_scraper(context.request, address, services_.settings);
    if (!admitted) co_return admitted.error();
    std::string text = co_await services_.disk.run(&Monitoring::metrics_text, *this);
    response = response_of("text/plain; version=0.0.4; charset=utf-8", std::move(text));
  }
  response.headers.add("Cache-Control", "no-store");
  co_await send(context.client, response);
  co_return Result<void>();
}

}  // namespace mm
