#pragma once

#include <functional>

#include "server/routes/services.h"

namespace mm::driver {

// A request for a resource of Kind::transfer, whose revision is a commit.
struct TransferRequest {
  const Services& services;
  RequestContext& context;
  const UrlMap& map;
  const Resource& resource;
  std::string endpoint;
  std::function<Target(const Url&)> target_for;
};

Task<Result<void>> serve_transfer(const TransferRequest& transfer);

}  // namespace mm::driver
