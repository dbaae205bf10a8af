// What is inside stored files.

#include <fmt/format.h>

#include "server/formats/diff.h"
#include "server/formats/findings.h"
#include "server/formats/report_view.h"
#include "server/routes/api/call.h"
#include "server/routes/api/stored_model.h"

namespace mm::api {
namespace {

Result<Sha256> hash_given(std::string_view what, std::string_view text) {
  if (const std::optional<Sha256> sha256 = Sha256::from_hex(text)) return *sha256;
  return Error{Errc::invalid, fmt::format("{} is not a SHA-256", what), "give 64 hex digits"};
}

Result<Response> inspect_blob(const Call& call) {
  const Result<Sha256> sha256 = hash_given("the name of the blob", call.id);
  if (!sha256) return sha256.error();
  const Result<PageRequest> filter = call.page();
  if (!filter) return filter.error();
  const Result<bool> thorough = call.flag("thorough");
  if (!thorough) return thorough.error();
  const Result<bool> as_lines = call.flag("lines");
  if (!as_lines) return as_lines.error();
  Result<StoredModel> model = inspect_stored(call.services.store, *sha256, filter->key,
                                             {.thorough = *thorough, .pickles = true});
  if (!model) return model.error();

  formats::Report& report = model->report;
  report.facts["sha256"] = sha256->hex();
  if (!model->key.empty()) report.facts["url"] = model->key;
  for (const auto& [name, hash] : model->companions) {
    report.facts["stored_companions"][name] = hash.hex();
  }
  if (*as_lines) {
    Json lines = Json::array();
    write_lines(report, [&](std::string_view line) { lines.push_back(line); });
    return json_response({{"verdict", name_of(report.verdict())}, {"lines", std::move(lines)}});
  }
  Response response = json_response(nullptr);
  response.body.clear();
  write_json(report, [&](std::string_view piece) { response.body += piece; });
  return response;
}

Result<Response> search_blob(const Call& call) {
  const Result<Sha256> sha256 = hash_given("the name of the blob", call.id);
  const Result<bool> thorough = sha256 ? call.flag("thorough") : sha256.error();
  const Result<formats::SharedSource> source =
      thorough ? open_stored(call.services.store, *sha256) : thorough.error();
  const Result<formats::Findings> findings =
      source ? formats::findings_in(**source, call.parameter("name"), *thorough) : source.error();
  if (!findings) return findings.error();
  return json_response(to_json(*findings));
}

Result<Response> diff_blobs(const Call& call) {
  const Result<Sha256> from = hash_given("the name of the blob", call.id);
  if (!from) return from.error();
  const Result<Sha256> to = hash_given("?to=", call.parameter("to"));
  if (!to) return to.error();
  const Result<bool> thorough = call.flag("thorough");
  if (!thorough) return thorough.error();
  const formats::InspectOptions options{.thorough = *thorough, .digests = true};
  const Result<StoredModel> before = inspect_stored(call.services.store, *from, "", options);
  if (!before) return before.error();
  const Result<StoredModel> after = inspect_stored(call.services.store, *to, "", options);
  if (!after) return after.error();
  return json_response(to_json(diff(before->report, after->report)));
}

}  // namespace

Routes model_routes() {
  return {{"GET", "/blobs/{sha256}/inspect", on_worker<inspect_blob>},
          {"GET", "/blobs/{sha256}/findings", on_worker<search_blob>},
          {"GET", "/blobs/{sha256}/diff", on_worker<diff_blobs>}};
}

}  // namespace mm::api
