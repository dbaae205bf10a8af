#include <fmt/format.h>

#include "cli/batch.h"
#include "cli/commands/commands.h"
#include "cli/companions.h"
#include "cli/map_file.h"
#include "common/json.h"
#include "config/map_text.h"

namespace mm::cli {
namespace {

class Acceptance {
 public:
  Acceptance(const Workbench& bench, bool undoes) : bench_(bench), undoes_(undoes) {}

  // The files of a set move together, so that no job gets a new model with old weights.
  Result<void> accept_set(const Item& item, const std::string& sha256) {
    const Result<std::uint64_t> accepted_at = last_acceptance(item);
    if (!accepted_at) return accepted_at.error();
    MM_TRY(accept(item, sha256));
    Mapping accepted = item.mapping;
    accepted.sha256 = Sha256::from_hex(text_of(results_.front(), "sha256"));
    const Result<std::vector<Companion>> companions = companions_of(bench_, accepted);
    if (!companions) return companions.error();
    for (const Companion& companion : *companions) {
      const Result<std::optional<Item>> other = bench_.find(companion.url);
      if (!other) return other.error();
      if (!*other) continue;
      const Result<std::uint64_t> other_at = last_acceptance(**other);
      if (!other_at) return other_at.error();
      if (!sha256.empty()) {
        print_note(fmt::format("warning: its companion {} stays as it is", (*other)->name()));
      } else if (!undoes_ || *other_at > *accepted_at) {
        MM_TRY(accept(**other, ""));
      }
    }
    return {};
  }

  [[nodiscard]] Result<void> write() const {
    if (!bench_.has_file()) return {};
    return edit_file(bench_.file(),
                     [&](std::string_view text) { return with_mappings(text, next_); });
  }

  // Takes back what the mirror has recorded of a set that could not be moved whole.
  void abandon() const {
    for (std::size_t at = 0; at < results_.size() && !bench_.has_file(); ++at) {
      const std::string before =
          query_parameter("sha256", text_of(results_[at], "previous_sha256"));
      std::ignore = bench_.admin().call("POST", "/acceptances?" + before, {{"id", ids_[at]}});
    }
  }

  [[nodiscard]] const Json& results() const { return results_; }

 private:
  // The event's number, or 0.
  [[nodiscard]] Result<std::uint64_t> last_acceptance(const Item& item) const {
    const Result<Json> events =
        bench_.admin().list("/events?" + query_parameter("url", item.mapping.url.str()));
    if (!events) return events.error();
    const auto found = std::ranges::find(*events, "accepted",
                                         [](const Json& event) { return text_of(event, "kind"); });
    return found == events->end() ? 0 : parse_number(text_of(*found, "id")).value_or(0);
  }

  Result<void> accept(const Item& item, const std::string& sha256) {
    Result<Json> result = bench_.admin().call(
        "POST", fmt::format("/acceptances?undo={}&{}", undoes_, query_parameter("sha256", sha256)),
        item.subject());
    if (!result) return result.error();
    if (bench_.has_file()) {
      const Result<Mapping> next = parse_mapping(dump_json((*result)["mapping"]), "");
      if (!next) return next.error();
      next_.push_back(*next);
      next_.back().path = item.mapping.path;
    }
    result->erase("mapping");
    (*result)["diff"] =
        bench_.diff(item, text_of(*result, "previous_sha256"), text_of(*result, "sha256"));
    results_.push_back(std::move(*result));
    ids_.push_back(item.id);
    return {};
  }

  const Workbench& bench_;
  const bool undoes_;
  Json results_ = Json::array();
  std::vector<std::string> ids_;
  std::vector<Mapping> next_;
};

void print_result(const Json& result) {
  const std::string field = result.contains("commit") ? "commit" : "sha256";
  const std::string before = text_of(result, "previous_" + field);
  print_line(fmt::format("{}  {}", text_of(result, field), text_of(result, "url")));
  print_diff(result.at("diff"), 2);
  if (before == text_of(result, field)) {
    print_note("it was that already");
  } else if (!before.empty()) {
    print_note(fmt::format("it was {}, which --undo brings back", before));
  }
}

Result<Exit> accept(const Arguments& arguments) {
  const Result<Workbench> bench = Workbench::open(arguments);
  const Result<std::vector<Item>> items =
      bench ? bench->items(arguments.all("URL")) : bench.error();
  if (!items) return items.error();
  const FillWatch watch(bench->admin(), fs::path(items->front().name()).filename());
  Acceptance acceptance(*bench, arguments.has("--undo"));
  if (const Result<void> done = acceptance.accept_set(items->front(), arguments.one("--sha256"));
      !done) {
    acceptance.abandon();
    return done.error();
  }
  MM_TRY(acceptance.write());
  const Json& results = acceptance.results();
  if (arguments.wants_json()) {
    Json first = results.front();
    first["also"] = Json(results.begin() + 1, results.end());
    print_json(first);
  } else {
    for (const Json& result : results) print_result(result);
  }
  return Exit::success;
}

}  // namespace

Command accept_command() {
  return {.name = "accept",
          .summary = "Give jobs the bytes that a mapped URL has now",
          .example = "modelmirror accept https://example.com/a.onnx --map url_map.json",
          .scope = Scope::client,
          .parameters = {{"URL", "", "The mapped URL", true},
                         {"--sha256", "HASH", "Exactly this version, as drift or history shows it"},
                         {"--undo", "", "Go back to the version before"},
                         map_parameter},
          .run = accept};
}

}  // namespace mm::cli
