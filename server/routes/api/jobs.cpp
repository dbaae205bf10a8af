// Which job has used what.

#include "server/routes/api/jobs.h"

#include "common/units.h"
#include "config/fields.h"

namespace mm::api {
namespace {

std::string_view name_of(traffic::Kind kind) {
  if (kind == traffic::Kind::mirrored) return "mirrored";
  if (kind == traffic::Kind::snapshot) return "snapshot";
  if (kind == traffic::Kind::failed) return "failed";
  return kind == traffic::Kind::tunnelled ? "tunnelled" : "passed";
}

Json json_of(const traffic::Item& item) {
  return {{"id", std::to_string(item.id)},
          {"job", item.job},
          {"url", item.key},
          {"kind", name_of(item.kind)},
          {"sha256", hash_json(item.sha256)},
          {"requests", item.requests},
          {"first_seen", iso_date(item.first_seen)},
          {"last_seen", iso_date(item.last_seen)}};
}

Result<Response> list_traffic(const Call& call) {
  const Result<traffic::Filter> filter = traffic_filter(call);
  if (!filter) return filter.error();
  const auto query = [&](Database& database, const PageRequest& page) {
    return traffic::list(database, page, *filter);
  };
  return list_rows(call, query, [](const traffic::Item& item) { return json_of(item); });
}

Result<Response> list_jobs(const Call& call) {
  const Result<PageRequest> page = call.page();
  if (!page) return page.error();
  MM_TRY(call.services.traffic.flush());
  const Result<std::vector<traffic::Job>> jobs =
      call.services.store.catalog().read(traffic::jobs, *page);
  if (!jobs) return jobs.error();
  Json items = Json::array();
  for (const traffic::Job& job : *jobs) {
    items.push_back({{"job", job.name},
                     {"requests", job.requests},
                     {"files", job.files},
                     {"last_seen", iso_date(job.last_seen)}});
  }
  return page_response(std::move(items), jobs->size() == page->limit ? jobs->back().name : "");
}

}  // namespace

Result<traffic::Filter> traffic_filter(const Call& call) {
  const Result<std::optional<Sha256>> hash = call.hash("sha256");
  if (!hash) return hash.error();
  traffic::Filter filter{.sha256 = *hash};
  if (const std::string job = call.parameter("job"); !job.empty()) filter.job = printable(job);
  if (const std::string since = call.parameter("since"); since == "start") {
    filter.since = call.services.traffic.began();
  } else if (!since.empty()) {
    const Result<Duration> age = parse_duration(since);
    if (!age) return located("since", age.error());
    filter.since = wall_time() - *age;
  }
  MM_TRY(call.services.traffic.flush());
  return filter;
}

Routes job_routes() {
  return {{"GET", "/jobs", on_worker<list_jobs>},
          {"GET", "/traffic", on_worker<list_traffic>},
          {"POST", "/locks", make_lock}};
}

}  // namespace mm::api
