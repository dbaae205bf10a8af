#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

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
    offline,
    // These are warnings.
    failed,
    stale,
    no_commit,     // Upstream did not say which commit a branch is at.
    not_included,  // The file is under a snapshot's commit, but outside its "include".
  };

  Kind kind = Kind::failed;
  std::string url;  // Without secrets.
  std::string cause;
  std::string remedy;
  std::string command;    // The command that mends it, less its flags. May be empty.
  bool is_final = false;  // Otherwise a later delivery of the URL takes it back.

  [[nodiscard]] bool fails_job() const { return kind <= Kind::offline; }
};

std::string_view name_of(Problem::Kind kind);

// A request for a file that has ended in an error.
struct FailedRequest {
  const Request& request;
  const Url& url;
  std::string_view shown;  // The URL without secrets.
  const Routing& routing;
  const Error& error;
};

// Nothing if the map meant it so, if the client can do without, or if the error is an answer.
std::optional<Problem> problem_of(const FailedRequest& failure);

// Whether it is a file that `sync` leaves out of the snapshot.
bool is_outside_include(const Mapping& snapshot, const Resource& path);

}  // namespace mm
