#include "cli/job_report.h"

#include <fmt/format.h>

#include <algorithm>
#include "cli/output.h"
#include "common/json.h"
#include "common/units.h"

namespace mm::cli {
namespace {

void print_problems(std::span<const Problem> problems, bool fails_job) {
  constexpr std::size_t most_shown = 20;
  const std::string_view level = fails_job ? "error" : "warning";
  const auto is_chosen = [&](const Problem& problem) { return problem.fails_job() == fails_job; };
  const auto total = static_cast<std::size_t>(std::ranges::count_if(problems, is_chosen));
  if (total > most_shown) {
    print_note(fmt::format("{}: {} of {} follow; --json lists them all", level, most_shown, total));
  }
  std::size_t printed = 0;
  for (const Problem& problem : problems) {
    if (!is_chosen(problem) || printed++ >= most_shown) continue;
    print_note(fmt::format("{}: {}: {}", level, problem.url, problem.cause));
    if (!problem.remedy.empty()) print_note("  " + problem.remedy);
  }
}

std::uint64_t requests_with(const OutcomeTotals& totals, Outcome outcome) {
  return totals[static_cast<std::size_t>(outcome)].requests;
}

}  // namespace

void print_summary(const OutcomeTotals& totals, std::span<const Problem> problems) {
  print_problems(problems, false);
  const auto [hits, misses, passed, refused, failed] = figures_of(totals);
  print_note(fmt::format("{} hits ({}), {} misses, {} passed through, {} refused, {} failed",
                         hits.requests, format_size(hits.bytes), misses.requests, passed.requests,
                         refused.requests, failed.requests));
  if (hits.requests + misses.requests + passed.requests + refused.requests + failed.requests != 0)
    return;
  print_note(requests_with(totals, Outcome::intercepted) == 0
                 ? "warning: the command made no request through the mirror; it may ignore "
                   "http_proxy and https_proxy, or have its files in a cache of its own"
                 : "warning: the command connected but made no request through the mirror; it "
                   "may not trust the CA in SSL_CERT_FILE");
}

void print_unused(std::span<const std::string> names, const std::string& map) {
  constexpr std::size_t most_shown = 10;
  if (names.empty()) return;
  print_note(fmt::format("this job did not use these entries of {}:", map));
  for (const std::string& name : names.first(std::min(names.size(), most_shown)))
    print_note("  " + name);
  if (names.size() > most_shown)
    print_note(fmt::format("  and {} more; --json lists them all", names.size() - most_shown));
  print_note("to remove those that no job uses, see: modelmirror map prune --help");
}

void print_failures(std::span<const Problem> problems) { print_problems(problems, true); }

void print_job_json(const OutcomeTotals& totals, std::span<const Problem> problems,
                    std::span<const std::string> unused, int command_status, int status) {
  Json refused_urls = Json::array();
  Json items = Json::array();
  for (const Problem& problem : problems) {
    if (problem.kind == Problem::Kind::not_mapped || problem.kind == Problem::Kind::offline) {
      refused_urls.push_back(problem.url);
    }
    items.push_back({{"kind", name_of(problem.kind)},
                     {"fails_job", problem.fails_job()},
                     {"url", problem.url},
                     {"cause", problem.cause},
                     {"remedy", problem.remedy},
                     {"command", problem.command.empty() ? Json() : Json(problem.command)}});
  }
  const Figures figures = figures_of(totals);
  print_line(dump_json({{"exit_code", status},
                        {"command_exit_code", command_status},
                        {"hits", figures.hits.requests},
                        {"misses", figures.misses.requests},
                        {"passed", figures.passed.requests},
                        {"refused", figures.refused.requests},
                        {"failed", figures.failed.requests},
                        {"refused_urls", refused_urls},
                        {"unused", std::vector(unused.begin(), unused.end())},
                        {"problems", items}}));
}

}  // namespace mm::cli
