#pragma once

#include <span>

#include "config/model_policy.h"
#include "server/formats/findings.h"

// What a policy says about a file. These are pure decisions.
namespace mm {

// The licences that the Hub states for a repository that the file comes from.
struct HubLicences {
  std::string repository;
  std::vector<std::string> licences;
};

bool is_excepted(const ModelPolicy& policy, const Url& url);

// What can be said without the file.
Result<void> judge_repositories(const ModelPolicy& policy, std::span<const HubLicences> stated);

Result<void> judge(const ModelPolicy& policy, const Sha256& sha256,
                   const formats::Findings& findings, std::span<const HubLicences> stated);

// For a file that cannot be judged, and so is refused.
Error not_judged(std::string_view why, std::string remedy);
Error licence_not_known(std::string_view repository, const Error& error);

bool is_policy_refusal(const Error& error);

}  // namespace mm
