#include "server/mirror/check/judgement.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.h"
#include "server/policy/bans.h"

namespace mm {
namespace {

constexpr std::size_t most_imports_named = 8;

Error refusal_by(std::string_view rule, std::string_view finding, std::string remedy) {
  return {.code = Errc::denied,
          .cause = fmt::format(R"(the policy's rule "{}" refuses it: {})", rule, finding),
          .remedy = std::move(remedy),
          .headers = {{std::string(policy_field), std::string(rule)}}};
}

bool name_fits(std::string_view listed, std::string_view name) {
  return listed.ends_with('*') ? name.starts_with(listed.substr(0, listed.size() - 1))
                               : name == listed;
}

bool lists_name(const std::vector<std::string>& list, std::string_view name) {
  return std::ranges::any_of(list, [&](const std::string& each) { return name_fits(each, name); });
}

// A denied licence is also found within an expression, such as "MIT AND GPL-3.0".
bool accepts_licence(const NameRule& rule, std::string_view licence) {
  std::string name = lower(licence);
  if (lists_name(rule.deny, name) || (rule.allow && !lists_name(*rule.allow, name))) return false;
  std::ranges::replace_if(name, [](char c) { return c == '(' || c == ')' || c == ','; }, ' ');
  return std::ranges::none_of(split(name, ' '),
                              [&](std::string_view word) { return lists_name(rule.deny, word); });
}

Result<void> judge_licence(const NameRule& rule, std::string_view who, std::string_view licence) {
  if (accepts_licence(rule, licence)) return {};
  return refusal_by(
      "licences",
      fmt::format(R"({} states the licence "{}")", who, printable(licence.substr(0, 200))),
      "use another model, or allow that licence");
}

Result<void> judge_own_licence(const NameRule& rule, const formats::Findings& findings,
                               std::span<const HubLicences> stated) {
  if (is_model_format(findings.format) && !findings.licence.empty())
    return judge_licence(rule, "the file", findings.licence);
  const bool is_stated =
      std::ranges::any_of(stated, [](const HubLicences& each) { return !each.licences.empty(); });
  const bool is_model =
      !stated.empty() || std::ranges::any_of(findings.formats, [](const auto& each) {
        return is_model_format(each.first);
      });
  if (is_stated || !is_model || accepts_licence(rule, "unknown")) return {};
  return refusal_by("licences", "no licence is stated for it", R"(allow the licence "unknown")");
}

std::string within(const std::string& place) { return place.empty() ? "" : ", in " + place; }

Result<void> judge_formats(const NameRule& rule, const formats::Findings& findings) {
  for (const auto& item : findings.formats) {
    const std::string& format = item.first;
    const auto is_it = [&](const std::string& name) { return names_format(name, format); };
    const bool is_allowed =
        !rule.allow || !is_model_format(format) || std::ranges::any_of(*rule.allow, is_it);
    if (is_allowed && std::ranges::none_of(rule.deny, is_it)) continue;
    return refusal_by("formats", fmt::format("it has the format {}{}", format, within(item.second)),
                      "use a file of another format, or allow this one");
  }
  if (findings.has_pickle && lists_name(rule.deny, "pickle"))
    return refusal_by("formats", "it holds a pickle", "use a file of another format");
  if (!rule.is_set() || findings.unsearched.empty()) return {};
  return refusal_by("formats", "not all of it can be searched: " + findings.unsearched.front(),
                    "use another file");
}

// A name with a dot reaches whatever its module has imported, so "*" does not cover it.
bool allows_import(const std::vector<std::string>& allow, const std::string& name) {
  if (formats::is_usual_import(name) && std::ranges::count(allow, "usual") != 0) return true;
  return name.find(':') == npos ? lists_name(allow, name) : std::ranges::count(allow, name) != 0;
}

Result<void> judge_imports(const NameRule& rule, const formats::Findings& findings) {
  if (!rule.allow) return {};
  std::vector<std::string> refused;
  for (const auto& [name, place] : findings.imports) {
    if (lists_name(rule.deny, name) || !allows_import(*rule.allow, name)) refused.push_back(name);
  }
  if (!refused.empty()) {
    const std::string place = within(findings.imports.at(refused.front()));
    const std::size_t more = refused.size() - std::min(refused.size(), most_imports_named);
    refused.resize(refused.size() - more);
    return refusal_by("pickle_imports",
                      fmt::format("a pickle imports {}{}{}", fmt::join(refused, ", "),
                                  more == 0 ? "" : fmt::format(" and {} more", more), place),
                      "if you trust what it imports, allow that");
  }
  if (!findings.unread.empty()) {
    return refusal_by("pickle_imports",
                      "a pickle cannot be read to its end: " + findings.unread.front(),
                      "use another file");
  }
  if (findings.unsearched.empty()) return {};
  return refusal_by("pickle_imports",
                    "not all of it can be searched for pickles: " + findings.unsearched.front(),
                    "use another file");
}

}  // namespace

bool is_excepted(const ModelPolicy& policy, const Url& url) {
  return std::ranges::any_of(policy.excepted_urls,
                             [&](const Pattern& pattern) { return pattern.matches(url); });
}

Result<void> judge_repositories(const ModelPolicy& policy, std::span<const HubLicences> stated) {
  for (const HubLicences& each : stated) {
    for (const std::string& licence : each.licences)
      MM_TRY(judge_licence(policy.licences, each.repository, licence));
  }
  return {};
}

Result<void> judge(const ModelPolicy& policy, const Sha256& sha256,
                   const formats::Findings& findings, std::span<const HubLicences> stated) {
  if (policy.excepted_hashes.contains(sha256)) return {};
  Result<void> verdict = judge_imports(policy.pickle_imports, findings);
  if (verdict) verdict = judge_formats(policy.formats, findings);
  if (verdict) verdict = judge_repositories(policy, stated);
  if (verdict) verdict = judge_own_licence(policy.licences, findings, stated);
  if (verdict) return verdict;
  Error error = verdict.error();
  error.remedy += fmt::format(R"(; to let only this file in, add "{}" to "except")", sha256.hex());
  return error;
}

Error not_judged(std::string_view why, std::string remedy) {
  return {.code = Errc::denied,
          .cause = fmt::format("the policy refuses it, since it cannot be checked: {}", why),
          .remedy = std::move(remedy),
          .headers = {{std::string(policy_field), "unchecked"}}};
}

Error licence_not_known(std::string_view repository, const Error& error) {
  return refusal_by(
      "licences", fmt::format("the licence of {} cannot be looked up: {}", repository, error.cause),
      "try again, or run `modelmirror sync` while there is a network");
}

bool is_policy_refusal(const Error& error) {
  return error.code == Errc::denied && error.headers.has(policy_field);
}

}  // namespace mm
