// Removing what the store need not keep.

#include <functional>
#include <set>

#include "config/fields.h"
#include "server/routes/api/call.h"
#include "server/routes/api/fleet.h"
#include "server/routes/api/map_needs.h"
#include "server/store/leftovers.h"
#include "server/store/orphans.h"

namespace mm::api {
namespace {

class Collection {
 public:
  Collection(Store& store, bool dry_run, bool takes_unclaimed)
      : store_(store), dry_run_(dry_run), takes_unclaimed_(takes_unclaimed) {}

  Result<void> take_surplus(std::optional<std::uint64_t> max_size) {
    const Result<GcPlan> gc_plan = store_.gc({dry_run_, max_size});
    if (!gc_plan) return gc_plan.error();
    for (const AbandonedPartial& partial : gc_plan->partials) {
      add("unfinished", partial.name, partial.reserved, {});
    }
    for (const eviction::Victim& victim : gc_plan->victims) {
      if (!leftovers_.contains(victim.sha256))
        add("cached", victim.sha256.hex(), victim.size, victim.keys);
    }
    return {};
  }

  Result<void> take_leftovers(const Services& services, const std::string& maps) {
    const Result<MapNeeds> needs = MapNeeds::of(services, maps);
    if (!needs) return needs.error();
    const auto removed =
        remove_leftovers(store_, std::bind_front(&MapNeeds::has, &*needs), dry_run_);
    if (!removed) return removed.error();
    for (const eviction::Victim& file : *removed) {
      add("unmapped", file.sha256.hex(), file.size, file.keys);
      leftovers_.insert(file.sha256);
    }
    return {};
  }

  Result<void> take_damaged() { return take(damaged_copies(store_)); }
  Result<void> take_unclaimed(const std::string& prefix) {
    return take(unclaimed_blobs(store_, prefix));
  }

  [[nodiscard]] Response response() const {
    return json_response({{"dry_run", dry_run_},
                          {"bytes", bytes_},
                          {"items", items_},
                          {"kept", {{"files", kept_files_}, {"bytes", kept_bytes_}}}});
  }

 private:
  Result<void> take(const Result<std::vector<Orphan>>& orphans) {
    if (!orphans) return orphans.error();
    for (const Orphan& orphan : *orphans) {
      if (orphan.kind != Orphan::Kind::replaced && !takes_unclaimed_) {
        ++kept_files_;
        kept_bytes_ += orphan.size;
        continue;
      }
      if (!dry_run_) MM_TRY(remove_orphan(store_, orphan));
      add(orphan.kind == Orphan::Kind::unclaimed ? "unclaimed" : "damaged", orphan.sha256.hex(),
          orphan.size, {});
    }
    return {};
  }

  void add(std::string_view kind, const std::string& name, std::uint64_t size,
           const std::vector<std::string>& urls) {
    items_.push_back({{"kind", kind}, {"name", name}, {"size", size}, {"urls", urls}});
    bytes_ += size;
  }

  Store& store_;
  const bool dry_run_;
  const bool takes_unclaimed_;
  Json items_ = Json::array();
  std::set<Sha256> leftovers_;  // A dry run would list them again.
  std::uint64_t bytes_ = 0;
  std::uint64_t kept_files_ = 0;
  std::uint64_t kept_bytes_ = 0;
};

Result<std::optional<std::uint64_t>> max_size_in(const Call& call) {
  const std::string text = call.parameter("max_size");
  if (text.empty()) return std::nullopt;
  const Result<std::uint64_t> size = parse_size(text);
  if (!size) return located("max_size", size.error());
  return *size;
}

Task<Result<Response>> collect(const Call& call) {
  const Result<bool> dry_run = call.flag("dry_run");
  if (!dry_run) co_return dry_run.error();
  const Result<bool> unclaimed = call.flag("unclaimed");
  if (!unclaimed) co_return unclaimed.error();
  const Result<std::optional<std::uint64_t>> max_size = max_size_in(call);
  if (!max_size) co_return max_size.error();
  const Result<std::string> maps = co_await call.body(max_map_size);
  if (!maps) co_return maps.error();

  Workers& disk = call.services.disk;
  Collection collection(call.services.store, *dry_run, *unclaimed);
  Result<void> done = co_await disk.run(&Collection::take_damaged, collection);
  const std::vector<std::string> prefixes = blob_prefixes();
  for (const std::string& prefix : prefixes) {
    if (done) done = co_await disk.run(&Collection::take_unclaimed, collection, prefix);
  }
  if (done && !maps->empty())
    done = co_await disk.run(&Collection::take_leftovers, collection, call.services, *maps);
  // Evict last, so that no entry is evicted for space that the other steps free.
  if (done) done = co_await disk.run(&Collection::take_surplus, collection, *max_size);
  if (!done) co_return done.error();
  co_return collection.response();
}

}  // namespace

Routes gc_routes() { return {{"POST", "/gc", collect}, {"POST", "/gc/bucket", collect_in_bucket}}; }

}  // namespace mm::api
