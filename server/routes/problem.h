#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/named_enum.h"
#include "common/result.h"
#include "common/url.h"
#include "server/http/request.h"
#include "server/policy/routing.h"

namespace mm {

// Something that went wrong for the job of a `run`, whether or not its client noticed.
struct Problem {
  enum class Kind : std::uint8_t {
    // These fail the job.
    wrong_bytes,  // A pin or a learned hash has failed.
    unavailable,  // No source gave a pinned file.
    not_mapped,
    not_locked,  // A recording could not put the request into the lock.
    refused_by_policy,
    offline,
    // These are warnings.
    failed,
    stale,
    no_commit,     // Upstream did not say which commit a branch is at.
    not_included,  // The file is under a snapshot's commit, but outside its "include".
    not_checked,   // The map has a policy, but passes this download.
  };

  Kind kind = Kind::failed;
  std::string url;  // Without secrets.
  std::string cause;
  std::string remedy;
  std::string command;    // The command that fixes it, without flags. May be empty.
  bool is_final = false;  // If false, a later delivery of the URL clears the problem.

  [[nodiscard]] bool fails_job() const { return kind <= Kind::offline; }
};

BOOST_DESCRIBE_ENUM(Problem::Kind, wrong_bytes, unavailable, not_mapped, not_locked,
                    refused_by_policy, offline, failed, stale, no_commit, not_included, not_checked)

// A request for a file that has ended in an error.
struct FailedRequest {
  const Request& request;
  const Url& url;
  std::string_view shown;  // The URL without secrets.
  const Routing& routing;
  const Error& error;
};

// Empty if the map intends the failure, the client can do without the file, or the error is itself
// a valid response.
std::optional<Problem> problem_of(const FailedRequest& failure);

// For a download or a tunnel that a policy has not seen. Empty if the map means it so.
std::optional<Problem> problem_of_passing(const UrlMap& map, const Url& url, std::string shown);

// Whether `sync` leaves this file out of the snapshot.
bool is_outside_include(const Mapping& snapshot, const Resource& path);

}  // namespace mm
