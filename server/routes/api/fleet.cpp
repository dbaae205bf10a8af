#include "server/routes/api/fleet.h"

#include "config/fields.h"
#include "server/fleet/collection.h"

namespace mm::api {
namespace {

Json problem_json(const Result<void>& state) {
  return state ? Json() : Json(state.error().message());
}

Result<Response> collect_bucket_garbage(const Call& call) {
  const Result<bool> dry_run = call.flag("dry_run");
  if (!dry_run) return dry_run.error();
  const std::string given = call.parameter("grace");
  const Result<Duration> grace = given.empty() ? default_grace : parse_duration(given);
  if (!grace) return located("grace", grace.error());
  const std::shared_ptr<const EffectiveMap> map = call.services.map.current();
  const Result<Json> report =
      collect_bucket(call.services.fleet->bucket(), {*grace, *dry_run, map->file->mappings});
  if (!report) return report.error();
  return json_response(*report);
}

}  // namespace

Task<Result<void>> prepare(const Services& services, Sharing sharing) {
  Fleet* const fleet = services.fleet;
  if (fleet == nullptr || sharing == Sharing::local) co_return Result<void>();
  if (sharing == Sharing::changes)
    co_return co_await fleet->workers().run(&Fleet::prepare_change, *fleet);
  // If catching up fails, a read still uses this node's last known state.
  co_await fleet->workers().run(&Fleet::catch_up, *fleet);
  co_return Result<void>();
}

Result<bool> record_mapping(const Services& services, const Mapping& mapping,
                            const Replica::Check& is_change) {
  if (services.fleet != nullptr) return services.fleet->replica().put(mapping, is_change);
  Result<bool> is_new = is_change(*services.map.current());
  if (is_new && *is_new) MM_TRY(services.map.put(mapping));
  return is_new;
}

Result<void> erase_mapping(const Services& services, const Url& url) {
  return services.fleet != nullptr ? services.fleet->replica().erase(url) : services.map.erase(url);
}

Task<Result<void>> upload_files(const Services& services, const Mapping& mapping) {
  Fleet* const fleet = services.fleet;
  if (fleet == nullptr || fleet->bucket().is_read_only()) co_return Result<void>();
  co_return co_await fleet->workers().run(&Fleet::upload_files_of, *fleet, mapping);
}

Result<Json> bucket_json(const Services& services) {
  if (services.fleet == nullptr) return Json();
  const Result<Fleet::Status> status = services.fleet->status();
  if (!status) return status.error();
  const Bucket& bucket = services.fleet->bucket();
  return Json{{"name", bucket.name()},
              {"read_only", bucket.is_read_only()},
              {"error", problem_json(status->bucket)},
              {"uploads_waiting", status->waiting},
              {"upload_error", problem_json(status->uploads)}};
}

Task<Result<Response>> collect_in_bucket(const Call& call) {
  Fleet* const fleet = call.services.fleet;
  if (fleet == nullptr)
    co_return invalid("this mirror has no bucket",
                      "name one: modelmirror gc --bucket s3://NAME/PREFIX");
  co_return co_await fleet->workers().run(collect_bucket_garbage, call);
}

Task<Result<Response>> audit_bucket(const Call& call) {
  Fleet* const fleet = call.services.fleet;
  if (fleet == nullptr) co_return invalid("this mirror has no bucket", "start it with --bucket");
  const Result<std::size_t> lost = co_await fleet->workers().run(&Fleet::audit, *fleet);
  if (!lost) co_return lost.error();
  const Json answer = {{"queued", *lost}};
  co_return json_response(answer);
}

}  // namespace mm::api
