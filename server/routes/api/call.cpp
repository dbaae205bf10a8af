#include "server/routes/api/call.h"

#include <fmt/format.h>

#include "common/json.h"
#include "config/fields.h"
#include "config/option_values.h"
#include "server/policy/secrets.h"
#include "server/routes/address.h"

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

Result<PageRequest> Call::page() const {
  PageRequest page{.after = parameter("cursor"), .limit = max_page_size};
  if (const std::string limit = parameter("limit"); !limit.empty()) {
    page.limit = std::min<std::uint64_t>(parse_number(limit).value_or(0), max_page_size);
    if (page.limit == 0) return Error{Errc::invalid, "limit is not a count", "give 1 to 1000"};
  }
  if (const std::string text = parameter("url"); !text.empty()) {
    const Result<Url> url = Url::parse(text);
    if (!url) return located("url", url.error());
    page.key = services.secrets.conceal(url->str());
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

std::string id_of(std::string_view key) { return Sha256::of(key).hex().substr(0, 24); }

}  // namespace mm::api
