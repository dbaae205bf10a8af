#pragma once

#include <nlohmann/json.hpp>
#include <vector>

#include "common/url.h"
#include "server/http/messages.h"
#include "server/routes/services.h"

// What the operations of the admin API have in common.
namespace mm::api {

using Json = nlohmann::json;

constexpr std::size_t max_body_size = 1 * mib;

struct Call {
  const Services& services;
  const Request& request;
  Responder& client;
  std::string_view query;
  std::string id;  // What the {…} of the route stands for.

  [[nodiscard]] std::string parameter(std::string_view name) const;
  [[nodiscard]] Result<bool> flag(std::string_view name) const;
  [[nodiscard]] Task<Result<std::string>> body(std::size_t limit = max_body_size) const;
  [[nodiscard]] Result<std::optional<Sha256>> hash(std::string_view name) const;
  // From ?url=, which must be there.
  [[nodiscard]] Result<Url> url() const;
  // From ?url=, ?cursor= and ?limit=.
  [[nodiscard]] Result<PageRequest> page() const;
};

using Operation = Task<Result<Response>> (*)(const Call& call);

// For an operation that never waits except by blocking: it runs on the disk pool.
template <Result<Response> (*blocking)(const Call&)>
Task<Result<Response>> on_worker(const Call& call) {
  return call.services.disk.run(blocking, call);
}

// How an operation uses the state that a fleet shares.
enum class Sharing : std::uint8_t { local, reads, changes };
// Updates the shared state, so that a call sees what another node has just acknowledged.
Task<Result<void>> prepare(const Services& services, Sharing sharing);

struct Route {
  std::string_view method;
  std::string_view path;  // Below /api/v1, such as "/mappings/{id}".
  Operation operation;
  Sharing sharing = Sharing::local;
};
using Routes = std::vector<Route>;

Routes mapping_routes();
Routes list_routes();
Routes fetch_routes();
Routes drift_routes();
Routes acceptance_routes();
Routes blob_routes();
Routes job_routes();
Routes snapshot_routes();
Routes overview_routes();
Routes history_routes();
Routes attention_routes();
Routes removal_routes();
Routes verify_routes();
Routes gc_routes();
Routes backup_routes();
Routes ca_routes();
Routes model_routes();
Routes ban_routes();
Routes disk_use_routes();
Routes outage_routes();
Routes use_routes();
Routes all_routes();

Response json_response(const Json& value, int status = 200);
// `next` is empty on the last page.
Response page_response(Json items, const std::string& next);
std::string id_of(std::string_view key);
// Null for none.
Json hash_json(const std::optional<Sha256>& hash);

// One page of the rows that query(database, page) finds. Skips rows for which `describe` is null.
Result<Response> list_rows(const Call& call, auto query, auto describe) {
  Result<PageRequest> page = call.page();
  if (!page) return page.error();
  const std::size_t limit = page->limit++;  // One more shows whether another page follows.
  Json items = Json::array();
  for (bool has_more = true; has_more;) {
    const auto rows = call.services.store.catalog().read(query, *page);
    if (!rows) return rows.error();
    for (const auto& row : *rows) {
      Json item = describe(row);
      if (!item.is_null() && items.size() == limit)
        return page_response(std::move(items), page->after);
      if (!item.is_null()) items.push_back(std::move(item));
      if constexpr (requires { row.id; }) {
        page->after = std::to_string(row.id);
      } else {
        page->after = std::to_string(row.version.id);
      }
    }
    has_more = rows->size() == page->limit;
  }
  return page_response(std::move(items), "");
}

}  // namespace mm::api
