#pragma once

#include "server/protocols/git/request.h"
#include "server/routes/routed_request.h"

namespace mm::git {

// The repository's HEAD, branches and tags, and whatever else `request` asks for. Each comes from
// the map if that has it, and else from the store. Upstream must have confirmed a stored list
// within the rule's time to live, or within `max_age` if that is longer.
Task<Result<Refs>> refs_for(const RoutedRequest& routed, const UploadRequest& request,
                            Duration max_age);

// A private pack or a locked list cannot be revalidated, so upstream's list of refs shows whether
// the client still has access.
Task<Result<void>> check_access(const RoutedRequest& routed, const std::string& repository);

// Notes that the job has used a stored file besides the one of its request's URL.
void note_use(const RoutedRequest& routed, const std::string& key,
              const std::optional<Sha256>& sha256);

// The client's request with only its credentials, as a GET.
Request plain_request(const Request& request);

}  // namespace mm::git
