// What is stored, what is being fetched and what has happened.

#include <fmt/format.h>

#include "server/routes/api/call.h"
#include "server/routes/api/keys.h"
#include "server/routes/api/labels.h"
#include "server/routes/api/search_words.h"
#include "server/store/detached.h"
#include "server/store/failures.h"
#include "server/store/search.h"

namespace mm::api {
namespace {

Json json_of(const search::Match& match) {
  return {{"id", id_of(match.key)},
          {"url", match.key},
          {"sha256", match.sha256.hex()},
          {"size", match.size},
          {"source", match.source},
          {"fetched_at", iso_date(match.fetched_at)},
          {"used_at", iso_date(match.used_at)},
          {"hits", match.hits},
          {"current", match.is_current},
          {"kept", match.is_kept},
          {"private", match.is_private}};
}

Json json_of(const activity::Unmapped& item) {
  return {{"id", id_of(item.key)},
          {"url", item.key},
          {"requests", item.requests},
          {"refused", item.refused},
          {"first_seen", iso_date(item.first_seen)},
          {"last_seen", iso_date(item.last_seen)}};
}

Json json_of(const activity::Event& event) {
  return {{"id", std::to_string(event.id)},
          {"time", iso_date(event.time)},
          {"kind", event.kind},
          {"url", event.key},
          {"detail", event.detail}};
}

Json json_of(const Fill& fill) {
  const Fill::State state = fill.state();
  const InFlightBody::Progress progress =
      state.in_flight ? state.in_flight->progress() : InFlightBody::Progress();
  const Duration age = std::chrono::floor<Duration>(now() - fill.began());
  std::string_view key = fill.spec().entry.key;
  if (key.starts_with(detached_prefix)) key.remove_prefix(detached_prefix.size());
  return {{"id", id_of(key)},
          {"url", key},
          {"size", progress.size ? Json(*progress.size) : Json()},
          {"received", progress.received},
          {"durable", progress.durable},
          {"started_at", iso_date(wall_time() - age)},
          {"last_error", state.failed_attempt ? Json(state.failed_attempt->cause) : Json()}};
}

Json json_of(const failures::Failure& failure) {
  return {{"id", std::to_string(failure.id)},
          {"job", failure.job},
          {"url", failure.key},
          {"status", failure.status},
          {"detail", failure.detail},
          {"requests", failure.requests},
          {"first_seen", iso_date(failure.first_seen)},
          {"last_seen", iso_date(failure.last_seen)}};
}

std::string searched_words(const Call& call) {
  return words_in_keys(call.parameter("q"), *call.services.map.current());
}

// ?q= looks in the URL, the detail, the kind and the job. ?kind= must match whole.
template <auto query>
Result<Response> list(const Call& call) {
  const std::string words = searched_words(call);
  const std::string kind = call.parameter("kind");
  return list_rows(call, query, [&](const auto& row) {
    Json item = json_of(row);
    const std::string text = fmt::format("{} {} {} {}", row.key, item.value("detail", ""),
                                         item.value("kind", ""), item.value("job", ""));
    if (!has_all_words(text, words) || (!kind.empty() && item.value("kind", "") != kind))
      return Json();
    return labelled(call.services, std::move(item));
  });
}

// A failure to flush the hit counts does not fail the list.
Result<Response> list_artifacts(const Call& call) {
  std::ignore = call.services.store.flush_accesses();
  const Result<PageRequest> page = call.page();
  const Result<search::Query> query =
      page ? search::parse_query(searched_words(call), call.parameter("sort")) : page.error();
  if (!query) return query.error();
  const Result<search::Page> found =
      call.services.store.catalog().read(search::find, *query, *page);
  if (!found) return found.error();
  Json items = Json::array();
  const std::shared_ptr<const EffectiveMap> map = call.services.map.current();
  for (const search::Match& match : found->matches) {
    items.push_back(labelled(call.services, json_of(match)));
    // What is stored under a revision's name is only the document that describes it.
    if (Json& label = items.back()["label"]; label["kind"] == "revision")
      label["part"] = "description";
    // The entry of an earlier pin stays until the new one has been fetched.
    const Mapping* mapping = mapping_with_key(*map, call.services.secrets, match.key);
    if (mapping != nullptr && mapping->sha256.value_or(match.sha256) != match.sha256)
      items.back()["current"] = false;
    items.back()["mapped"] = call.services.map.is_mapped(match.key);
  }
  return page_response(std::move(items), found->next);
}

Result<Response> list_unmapped(const Call& call) {
  std::ignore = call.services.unmapped.flush();
  return list<activity::unmapped>(call);
}

Result<Response> list_failures(const Call& call) {
  std::ignore = call.services.failures.flush();
  return list<failures::list>(call);
}

Result<Response> list_fills(const Call& call) {
  const Result<PageRequest> page = call.page();
  if (!page) return page.error();
  Json items = Json::array();
  std::string last;
  for (const std::shared_ptr<Fill>& fill : call.services.fills.all()) {
    const FillSpec& spec = fill->spec();
    const bool is_wanted = page->key.empty() || spec.entry.key == page->key ||
                           spec.entry.key == detached_key(page->key);
    if (spec.id <= page->after || !is_wanted) continue;
    if (items.size() == page->limit) return page_response(std::move(items), last);
    items.push_back(labelled(call.services, json_of(*fill)));
    last = spec.id;
  }
  return page_response(std::move(items), "");
}

}  // namespace

Routes list_routes() {
  return {{"GET", "/artifacts", on_worker<list_artifacts>},
          {"GET", "/fills", on_worker<list_fills>},
          {"GET", "/failures", on_worker<list_failures>},
          {"GET", "/unmapped", on_worker<list_unmapped>},
          {"GET", "/events", on_worker<list<activity::events>>}};
}

}  // namespace mm::api
