#pragma once

#include "config/mapping.h"
#include "server/routes/api/call.h"

namespace mm::api {

// The mapping that an operation is about. The body is {"id": …} for one that is in force, or else
// a whole mapping, such as one from a branch's own map file.
struct Subject {
  Mapping mapping;
  bool is_by_id = false;
};
Task<Result<Subject>> read_subject(const Call& call);
// Like read_subject(), for a body that has been read already. Blocks.
Result<Subject> subject_in(const Call& call, const std::string& body);
Task<Result<Mapping>> read_mapping(const Call& call);

// The hash that jobs get for a mapping, if it has one yet. Stored bytes become its history.
Task<Result<std::optional<Sha256>>> held_hash(const Services& services, const Mapping& mapping);

// Upstream's failures are the mapping's fault. Our own keep their status.
bool is_our_failure(const Error& error);
Error as_rejection(const Error& error);

}  // namespace mm::api
