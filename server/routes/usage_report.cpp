#include "server/routes/usage_report.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "common/encoding.h"
#include "common/event_loop.h"
#include "common/json.h"
#include "common/text.h"
#include "config/snapshot.h"
#include "server/http/messages.h"
#include "server/routes/admission.h"

namespace mm {
namespace {

constexpr std::size_t uses_per_report = 10'000;
constexpr std::size_t max_report_size = 16 * mib;
// `run` waits for its last report, so a parent that hangs must cost it little.
constexpr Duration timeout_for_report = 3s;

// The name is the same for every branch that is at this commit.
std::string commit_name(std::string_view revision, std::string_view commit) {
  return fmt::format("{}@{}", cut(revision, '@').first, commit);
}

Task<bool> post_report(const UpstreamConfig& upstream_config, const Parent& parent,
                       const std::string& body) {
  Outgoing request{.method = "POST",
                   .url = parent.url.resolve(usage_path).value(),
                   .has_body = true,
                   .body_size = body.size(),
                   .is_for_parent = true};
  request.headers.add("Content-Type", "application/json");
  if (!parent.token.empty())
    request.headers.add("Proxy-Authorization", "Basic " + to_base64(":" + parent.token));
  Exchange exchange(co_await this_executor(), upstream_config, request);
  const bool wants_end = co_await exchange.write(body, timeout_for_report);
  if (wants_end) co_await exchange.write("", timeout_for_report);
  const Result<UpstreamHead> head = co_await exchange.head(timeout_for_report);
  co_return head && head->status / 100 == 2;
}

// The traffic rows that a reported name stands for, by its digest.
TextMap<std::vector<traffic::Item>> rows_by_digest(const EffectiveMap& map,
                                                   const Secrets& secrets) {
  TextMap<std::vector<traffic::Item>> rows;
  for (const MappingTable* table : {&map.file->mappings, map.added.get()}) {
    for (const auto& [url, mapping] : table->items()) {
      if (!mapping->snapshot) {
        rows[Sha256::of(url).hex()] = {{.key = secrets.redact(url)}};
        continue;
      }
      const std::string name = name_of(*mapping);
      const std::string& commit = mapping->snapshot->commit;
      rows[Sha256::of(commit_name(name, commit)).hex()].push_back(
          {.key = traffic::snapshot_key(name, commit), .kind = traffic::Kind::snapshot});
    }
  }
  return rows;
}

Result<void> note_report(const Services& services, const std::string& body) {
  const Result<nlohmann::json> report = parse_strict_json(body);
  const auto is_use = [](const nlohmann::json& use) {
    return use.is_array() && use.size() == 3 &&
           std::ranges::all_of(use, &nlohmann::json::is_string);
  };
  if (!report || !report->is_array() || !std::ranges::all_of(*report, is_use)) {
    return invalid("this is not a report of use", "send a list of [JOB, NAME_DIGEST, SHA256]");
  }
  const auto rows = rows_by_digest(*services.map.current(), services.secrets);
  for (const nlohmann::json& use : *report) {
    const std::optional<Sha256> sha256 = Sha256::from_hex(use[2].get<std::string>());
    const auto found = rows.find(use[1].get<std::string>());
    std::vector<traffic::Item> items;
    if (found != rows.end()) items = found->second;
    if (items.empty() && sha256) items.push_back({.key = traffic::hash_key(*sha256)});
    for (traffic::Item& item : items) {
      item.job = job_label(use[0].get<std::string>());
      item.sha256 = sha256;
      services.traffic.note_use(item);
    }
  }
  return {};
}

}  // namespace

void UsageReport::note(const RequestContext& context) {
  if (!upstream_config_.settings.parent || (!context.file_size && !context.snapshot)) return;
  const std::scoped_lock lock(mutex_);
  if (std::ssize(pending_) >= traffic::retained_rows) return;
  if (context.file_size)
    pending_.insert({context.job, context.url, context.sha256 ? context.sha256->hex() : ""});
  if (context.snapshot) {
    pending_.insert(
        {context.job, commit_name(context.snapshot->name, context.snapshot->commit), ""});
  }
}

void UsageReport::send() {
  std::unique_lock lock(mutex_);
  std::set<Use> uses = std::exchange(pending_, {});
  lock.unlock();
  for (bool is_taken = true; is_taken && !uses.empty() && upstream_config_.settings.parent;) {
    nlohmann::json report = nlohmann::json::array();
    while (!uses.empty() && report.size() < uses_per_report) {
      const Use use = std::move(uses.extract(uses.begin()).value());
      report.push_back(nlohmann::json::array({use.job, Sha256::of(use.name).hex(), use.sha256}));
    }
    const std::string body = dump_json(report);
    is_taken = run_here(post_report(upstream_config_, *upstream_config_.settings.parent, body));
  }
}

Task<Result<void>> serve_usage(const Services& services, RequestContext& context) {
  if (context.request.method != "POST") co_return wrong_method("POST");
  const Result<std::string> body =
      co_await read_whole_body(context.request, context.client, max_report_size);
  if (!body) co_return body.error();
  const Result<void> noted = co_await services.disk.run(note_report, services, *body);
  if (!noted) co_return noted.error();
  const Response response = response_of("text/plain; charset=utf-8", "ok\n");
  co_await send(context.client, response);
  co_return Result<void>();
}

}  // namespace mm
