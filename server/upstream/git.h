#pragma once

#include "server/protocols/commit.h"
#include "server/upstream/exchange.h"

// Asks a repository over git's smart HTTP protocol, which needs no API token and has no quota.
namespace mm {

// Returns at least the refs that start with one of the prefixes.
Task<Result<std::vector<GitRef>>> list_refs(const UpstreamConfig& upstream_config,
                                            const std::string& repository,
                                            const std::vector<std::string>& prefixes);

// The commits `steps` before `commit`: several where history branches, none beyond its start.
Task<Result<std::vector<std::string>>> ancestors_at(const UpstreamConfig& upstream_config,
                                                    const std::string& repository,
                                                    const std::string& commit, std::uint64_t steps);

}  // namespace mm
