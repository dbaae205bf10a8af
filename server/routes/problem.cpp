#include "server/routes/problem.h"

#include <fmt/format.h>

#include "common/encoding.h"
#include "config/optional_requests.h"
#include "config/snapshot.h"
#include "server/http/status.h"
#include "server/mirror/check/judgement.h"
#include "server/policy/secrets.h"
#include "server/policy/upstream_errors.h"
#include "server/protocols/adapters.h"

namespace mm {
namespace {

bool is_passed_on_purpose(const FailedRequest& failure) {
  const Routing& routing = failure.routing;
  if (routing.rule != nullptr && routing.rule->action == Action::pass) return true;
  // The mirror never stores these, so no command could make them work offline.
  return failure.error.code == Errc::offline && routing.resource &&
         routing.resource->kind == Resource::Kind::call;
}

bool is_fault_of_source(Errc code) {
  return code == Errc::upstream_refused || code == Errc::upstream_failed || code == Errc::dns ||
         code == Errc::unreachable || code == Errc::timeout || code == Errc::broken_off ||
         code == Errc::wrong_content;
}

// A URL with a secret cannot be printed, so the user has to fill it in.
std::string command_about(std::string_view verb, const FailedRequest& failure) {
  return fmt::format("modelmirror {} {}", verb,
                     has_secret_query(failure.shown) ? "URL" : shell_word(failure.shown));
}

std::string command_to_add(const FailedRequest& failure) {
  const std::optional<Resource> path = resource_of(failure.url);
  return path ? "modelmirror add " + shell_word(path->name()) : command_about("add", failure);
}

Problem refusal_problem(Problem problem, const FailedRequest& failure) {
  const Routing& routing = failure.routing;
  const bool is_offline = failure.error.code == Errc::offline;
  const bool is_in_revision = resource_of(failure.url).has_value();
  const bool is_call = protocol_for(failure.url).is_call(failure.url);
  problem.kind = is_offline ? Problem::Kind::offline : Problem::Kind::not_mapped;
  problem.is_final = true;
  const Protocol& protocol = protocol_for(failure.url);
  const bool is_part_of_more = !protocol.covering_prefixes(failure.url).empty() ||
                               protocol.handshake(failure.url) != nullptr;
  if (is_part_of_more && routing.mapping == nullptr && !routing.is_covered) {
    problem.remedy = "record the job while there is a network, with: modelmirror run --lock";
  } else if (routing.is_covered) {
    problem.remedy = "run `modelmirror sync` while there is a network, or record the job again";
  } else if (!is_in_revision && (is_call || !failure.request.only_reads())) {
    problem.remedy = fmt::format(R"(add this rule to the map: {{"match": "{}", "action": "pass"}})",
                                 without_query(failure.url));
  } else if (routing.mapping == nullptr && routing.snapshot != nullptr && routing.resource &&
             is_outside_include(*routing.snapshot, *routing.resource)) {
    problem.remedy = R"(it is outside the snapshot's "include", so give it a line of its own)";
    problem.command = command_about("add", failure);
  } else if (routing.mapping != nullptr || routing.snapshot != nullptr) {
    problem.remedy = "store the map's files while there is a network";
    problem.command = "modelmirror sync";
  } else {
    problem.remedy = is_offline ? "store it while there is a network" : "add it to the map";
    problem.command = command_to_add(failure);
  }
  return problem;
}

}  // namespace

std::optional<Problem> problem_of(const FailedRequest& failure) {
  const Error& error = failure.error;
  const Mapping* mapping = failure.routing.mapping;
  if (is_policy_refusal(error)) {
    return Problem{.kind = Problem::Kind::refused_by_policy,
                   .url = std::string(failure.shown),
                   .cause = error.cause,
                   .remedy = error.remedy,
                   .is_final = true};
  }
  if (is_expected_absence(error) || (mapping == nullptr && is_optional_request(failure.url))) {
    return std::nullopt;
  }
  Problem problem{.url = std::string(failure.shown), .cause = error.cause, .remedy = error.remedy};
  if (error.code == Errc::not_mapped || error.code == Errc::offline) {
    if (is_passed_on_purpose(failure)) return std::nullopt;
    return refusal_problem(std::move(problem), failure);
  }
  const bool is_fetch_failure = status_of(error).status >= 500 ||
                                error.code == Errc::upstream_refused ||
                                error.code == Errc::address_refused;
  if (!is_fetch_failure) return std::nullopt;

  if (error.code == Errc::wrong_bytes &&
      (mapping != nullptr || failure.routing.snapshot != nullptr)) {
    problem.kind = Problem::Kind::wrong_bytes;
    problem.is_final = true;
    if (mapping == nullptr) return problem;
    problem.remedy = "add a source that has the old bytes, or take the new ones if they are wanted";
    problem.command = command_about("accept", failure);
  } else if (failure.routing.is_covered && !failure.request.only_reads() &&
             error.upstream_status != 401) {
    problem.kind = Problem::Kind::unavailable;
  } else if (mapping != nullptr && mapping->sha256 && error.upstream_status != 401) {
    // A 401 is the job's own to handle: it may skip what it has no login for.
    problem.kind = Problem::Kind::unavailable;
    if (!is_fault_of_source(error.code)) return problem;
    problem.remedy = "try again, or name a copy of the pinned file";
    problem.command = command_about("add", failure) + " --source COPY";
  }
  return problem;
}

std::optional<Problem> problem_of_passing(const UrlMap& map, const Url& url, std::string shown) {
  const Rule* rule = map.rule_for(url);
  if (!map.policy || (rule != nullptr && rule->action == Action::pass) ||
      map.passes_all_of(url.host(), url.port()) || is_excepted(*map.policy, url))
    return std::nullopt;
  return Problem{.kind = Problem::Kind::not_checked,
                 .url = std::move(shown),
                 .cause = "it was passed through, so the policy has not seen it",
                 .remedy = "give it a rule, or run with --strict",
                 .is_final = true};
}

bool is_outside_include(const Mapping& snapshot, const Resource& path) {
  return path.kind == Resource::Kind::file && included_among(snapshot, {path.path()}).empty();
}

}  // namespace mm
