#include "config/reply_mapping.h"
#include "server/routes/api/acceptance.h"
#include "server/routes/api/stored_text.h"
#include "server/routes/api/subject.h"
#include "server/routes/replies/replay.h"
#include "server/upstream/reply_drift.h"

namespace mm::api {

std::vector<const Mapping*> neighbours_of(const AcceptRequest& request) {
  std::vector<const Mapping*> mappings;
  mappings.reserve(request.neighbours.size());
  for (const auto& [url, mapping] : request.neighbours) mappings.push_back(mapping.get());
  return mappings;
}

void add_to_plan(const Dependents& dependents, const AcceptRequest& request, AcceptPlan& plan) {
  for (const Url& url : dependents.removed)
    plan.removed.push_back(*request.neighbours.at(url.str()));
  plan.added.insert(plan.added.end(), dependents.added.begin(), dependents.added.end());
}

Task<Result<AcceptPlan>> plan_reply(const Services& services, const AcceptRequest& request) {
  const Mapping& subject = request.subject;
  if (request.undoes)
    co_return invalid("a reply has no other versions than the map's and upstream's",
                      "import the bundle that has the earlier one");
  if (services.settings.offline) co_return as_rejection(offline_error());
  const Result<RecordedReply> before = co_await with_body(services, *subject.reply);
  const Result<RecordedReply> after =
      co_await current_reply(services.upstream_config, *subject.reply);
  if (!after) co_return as_rejection(after.error());
  if (request.sha256.value_or(after->sha256) != after->sha256)
    co_return Error{Errc::conflict, "upstream's reply has changed again",
                    "check for drift, and accept what that shows"};

  AcceptPlan plan;
  const Mapping next = mapping_of(*after);
  plan.holds.push_back(services.store.hold(blob_key(after->sha256)));
  const Result<void> stored = co_await services.disk.run(store_body_of, services.store, next);
  if (!stored) co_return stored.error();
  plan.moves.push_back({.before = subject,
                        .after = next,
                        .previous = subject.reply->sha256.hex(),
                        .size = after->size});
  if (before && plan.moves.front().is_change())
    add_to_plan(dependents_of(*before, &*after, neighbours_of(request)), request, plan);
  co_return plan;
}

}  // namespace mm::api
