#include "server/store/history.h"
#include "common/units.h"
#include "config/fields.h"
#include "server/routes/api/call.h"

namespace mm::api {
namespace {

// The finest round step that a small chart can still tell apart.
Duration step_for(Duration span) {
  constexpr int max_steps = 60;
  for (const Duration step : std::initializer_list<Duration>{1min, 10min, 30min, 3h, 12h}) {
    if (span <= max_steps * step) return step;
  }
  return 24h;
}

Json period_json(const history::Period& period) {
  return {{"time", iso_date(period.time)},
          {"hits", period.hits},
          {"misses", period.misses},
          {"failures", period.failures},
          {"saved_bytes", period.saved_bytes},
          {"missed_bytes", period.missed_bytes},
          {"stored_bytes", period.stored_bytes ? Json(*period.stored_bytes) : Json()}};
}

Result<Response> list_history(const Call& call) {
  const std::string since = call.parameter("since");
  const Result<Duration> span = parse_duration(since.empty() ? "24h" : since);
  if (!span) return located("since", span.error());
  if (*span < 1min || *span > history::retention) {
    return Error{Errc::invalid, "since is out of range", "give 1m to 90d"};
  }
  std::ignore = call.services.traffic.flush();
  const Duration step = step_for(*span);
  const Result<std::vector<history::Period>> periods = call.services.store.catalog().read(
      history::periods, wall_time(), step, (*span + step - 1ms) / step);
  if (!periods) return periods.error();
  Json items = Json::array();
  for (const history::Period& period : *periods) items.push_back(period_json(period));
  return json_response({{"step_seconds", step / 1s}, {"items", std::move(items)}});
}

}  // namespace

Routes history_routes() { return {{"GET", "/history", on_worker<list_history>}}; }

}  // namespace mm::api
