#include "server/routes/api/call.h"

#include <fmt/format.h>

#include "common/json.h"
#include "common/query.h"
#include "config/fields.h"
#include "config/option_values.h"
#include "config/snapshot.h"
#include "server/routes/api/keys.h"

namespace mm::api {
namespace {

constexpr std::size_t max_page_size = 1000;

}  // namespace

std::string Call::parameter(std::string_view name) const { return query_value(query, name); }

Result<bool> Call::flag(std::string_view name) const {
  const std::vector<std::string> values = query_values(query, name);
  if (values.empty() || values.back().empty()) return !values.empty();
  Result<bool> value = parse_switch(values.back());
  if (!value) return located(name, value.error());
  return value;
}

Result<std::optional<Sha256>> Call::hash(std::string_view name) const {
  const std::string text = parameter(name);
  const std::optional<Sha256> hash = Sha256::from_hex(text);
  if (hash || text.empty()) return hash;
  return Error{Errc::invalid, fmt::format("{} is not a SHA-256", name), "give its 64 hex digits"};
}

Result<Url> Call::url() const {
  Result<Url> url = url_named(parameter("url"));
  if (!url) return located("url", url.error());
  return url;
}

Task<Result<std::string>> Call::body(std::size_t limit) const {
  return read_whole_body(request, client, limit);
}

Result<PageRequest> Call::page() const {
  PageRequest page{.after = parameter("cursor"), .limit = max_page_size};
  if (const std::string limit = parameter("limit"); !limit.empty()) {
    page.limit = std::min<std::uint64_t>(parse_number(limit).value_or(0), max_page_size);
    if (page.limit == 0) return Error{Errc::invalid, "limit is not a count", "give 1 to 1000"};
  }
  if (!parameter("url").empty()) {
    const Result<Url> only = url();
    if (!only) return only.error();
    page.key = key_for(services.secrets, *only);
  }
  return page;
}

Response json_response(const Json& value, int status) {
  Response response = response_of("application/json", dump_json(value) + "\n", status);
  response.headers.add("Cache-Control", "no-store");
  return response;
}

Response page_response(Json items, const std::string& next) {
  return json_response({{"items", std::move(items)}, {"next", next.empty() ? Json() : Json(next)}});
}

Json hash_json(const std::optional<Sha256>& hash) { return hash ? Json(hash->hex()) : Json(); }

std::string id_of(std::string_view key) { return id_of_key(key); }

}  // namespace mm::api
