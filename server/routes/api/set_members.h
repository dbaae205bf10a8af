#pragma once

#include <map>
#include <set>

#include "server/routes/api/acceptance.h"

namespace mm::api {

// A file that is mapped, or that is cached without a mapping.
struct SetMember {
  Mapping mapping;  // For an unmapped file, the mapping that it would get.
  bool is_mapped = true;
  bool is_required = true;
  std::optional<Sha256> held;  // The hash that jobs get now.

  // Where its next version comes from.
  [[nodiscard]] const Url& upstream() const {
    return is_mapped || mapping.sources.empty() ? mapping.url : mapping.sources.front();
  }
};

// Finds the files that belong with the subject of an acceptance, each of them once.
class SetMembers {
 public:
  SetMembers(const Services& services, const AcceptRequest& request);

  // The files that the file with this hash refers to, and the files that refer to `url`.
  Task<Result<std::vector<SetMember>>> tied_to(const Url& url, const Sha256& sha256);

 private:
  struct Candidate {
    Url url;
    bool is_likely = true;  // It is worth a download to find out.
  };

  [[nodiscard]] Result<std::vector<Candidate>> possible_models(const Url& url, bool is_raw) const;
  Task<Result<std::optional<SetMember>>> member_at(const Url& url);
  Task<Result<bool>> names(const SetMember& model, bool is_likely, const Url& url);

  const Services& services_;
  const AcceptRequest& request_;
  std::set<std::string> found_;
  std::map<std::string, std::optional<SetMember>> members_;  // By URL; empty for a non-member.
  std::map<std::string, std::set<std::string>> named_by_;
};

}  // namespace mm::api
