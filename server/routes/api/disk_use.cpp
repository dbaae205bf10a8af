// What takes the disk.
#include "server/policy/disk_use.h"

#include <map>
#include <set>

#include "common/query.h"
#include "server/routes/api/known_files.h"
#include "server/routes/api/labels.h"
#include "server/store/inventory.h"
#include "server/store/orphans.h"

namespace mm::api {
namespace {

// A range of a file that was still arriving is recorded without a hash, so keys count too.
void add_jobs(std::vector<disk_use::File>& files, const std::vector<traffic::Item>& uses) {
  std::map<Sha256, std::set<std::string>> by_hash;
  std::map<std::string, std::set<std::string>> by_key;
  for (const traffic::Item& use : uses) {
    if (use.kind != traffic::Kind::mirrored) continue;
    (use.sha256 ? by_hash[*use.sha256] : by_key[use.key]).insert(use.job);
  }
  for (disk_use::File& file : files) {
    if (const auto found = by_hash.find(file.sha256); found != by_hash.end())
      file.jobs = found->second;
    if (const auto found = by_key.find(file.key); found != by_key.end())
      file.jobs.insert(found->second.begin(), found->second.end());
  }
}

Result<std::vector<disk_use::File>> files_on_disk(const Call& call) {
  Store& store = call.services.store;
  std::ignore = store.flush_accesses();
  std::vector<disk_use::File> files;
  std::set<Sha256> named;
  for (const auto query : {inventory::holdings, inventory::unclaimed}) {
    const Result<std::vector<inventory::Holding>> holdings = store.catalog().read(query);
    if (!holdings) return holdings.error();
    for (const inventory::Holding& holding : *holdings) {
      if (!holding.is_on_disk) continue;
      files.push_back({key_for_clients(holding.key), holding.sha256, holding.size, holding.used_at,
                       holding.is_kept || store.is_mapped(holding.key) ||
                           store.is_mapped(blob_key(holding.sha256))});
      if (!files.back().key.empty()) named.insert(holding.sha256);
    }
  }
  std::erase_if(files, [&](const disk_use::File& file) {
    return file.key.empty() && named.contains(file.sha256);
  });
  const Result<std::vector<traffic::Item>> uses = all_traffic(call);
  if (!uses) return uses.error();
  add_jobs(files, *uses);
  return files;
}

// The bytes that are on the disk besides the stored files.
Result<Json> disk_totals(Store& store) {
  const Result<eviction::Usage> usage = store.catalog().read(eviction::usage);
  const auto abandoned = usage ? store.partials().abandoned() : usage.error();
  const auto damaged = abandoned ? damaged_copies(store) : abandoned.error();
  if (!damaged) return damaged.error();
  std::uint64_t abandoned_bytes = 0;
  std::uint64_t damaged_bytes = 0;
  for (const AbandonedPartial& partial : *abandoned) abandoned_bytes += partial.reserved;
  for (const Orphan& copy : *damaged) damaged_bytes += copy.size;
  std::uint64_t catalog_bytes = 0;
  for (const char* suffix : {"", "-wal"}) {
    const Result<FileStatus> status = status_of(fs::path(store.folder().catalog()) += suffix);
    if (status) catalog_bytes += status->size;
  }
  const std::optional<std::uint64_t>& max_size = store.settings().max_size;
  return Json{
      {"files", usage->blobs},
      {"bytes", usage->blob_bytes},
      {"running_bytes", usage->partial_bytes - std::min(abandoned_bytes, usage->partial_bytes)},
      {"abandoned_bytes", abandoned_bytes},
      {"damaged_bytes", damaged_bytes},
      {"catalog_bytes", catalog_bytes},
      {"max_size", max_size ? Json(*max_size) : Json()}};
}

disk_use::Filter disk_filter(const Call& call) {
  const auto given = [&](std::string_view name) {
    return query_values(call.query, name).empty()
               ? std::nullopt
               : std::optional(std::string(trim(call.parameter(name))));
  };
  disk_use::Filter filter{given("host"), given("model"), given("job")};
  if (filter.host) filter.host = known_host(lower(*filter.host));
  return filter;
}

Result<Response> report_disk_use(const Call& call) {
  const std::string by = call.parameter("by");
  disk_use::Grouping grouping = disk_use::Grouping::model;
  if (!by.empty() && !boost::describe::enum_from_string(by.c_str(), grouping))
    return invalid("there is no such grouping", "give host, model, job or file");
  const Result<std::vector<disk_use::File>> files = files_on_disk(call);
  const Result<Json> totals = files ? disk_totals(call.services.store) : files.error();
  if (!totals) return totals.error();
  const std::vector<disk_use::Group> groups = groups_of(*files, grouping, disk_filter(call));
  Result<Json> answer = page_of_list(call, groups.size(), [&](std::size_t at) {
    const disk_use::Group& group = groups[at];
    return labelled(call.services, {{"name", group.name},
                                    {"url", group.key},
                                    {"files", group.files},
                                    {"bytes", group.bytes},
                                    {"own_bytes", group.own_bytes},
                                    {"mapped_bytes", group.mapped_bytes},
                                    {"used_at", iso_date(group.used_at)}});
  });
  if (!answer) return answer.error();
  (*answer)["store"] = *totals;
  return json_response(*answer);
}

Result<Response> discard_leftovers(const Call& call) {
  Store& store = call.services.store;
  const bool takes_damaged = call.id == "damaged";
  if (!takes_damaged && call.id != "abandoned")
    return Error{Errc::not_found, "there are no such leftovers", "give abandoned or damaged"};
  std::uint64_t freed = 0;
  const auto copies = takes_damaged ? damaged_copies(store) : std::vector<Orphan>();
  const auto partials =
      takes_damaged ? std::vector<AbandonedPartial>() : store.partials().abandoned();
  if (!copies || !partials) return copies ? partials.error() : copies.error();
  for (const Orphan& copy : *copies) {
    MM_TRY(remove_orphan(store, copy));
    freed += copy.size;
  }
  for (const AbandonedPartial& partial : *partials) {
    MM_TRY(store.partials().remove_abandoned(partial.name));
    freed += partial.reserved;
  }
  return json_response({{"freed", freed}});
}

}  // namespace

Routes disk_use_routes() {
  return {{"GET", "/disk", on_worker<report_disk_use>},
          {"DELETE", "/disk/{leftovers}", on_worker<discard_leftovers>}};
}

}  // namespace mm::api
