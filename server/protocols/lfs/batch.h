#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/result.h"
#include "common/sha256.h"
#include "server/protocols/handshake.h"

namespace mm::lfs {

constexpr std::string_view media_type = "application/vnd.git-lfs+json";

struct Object {
  Sha256 oid;
  std::uint64_t size = 0;
};

// A client's request to ENDPOINT/objects/batch.
struct Batch {
  bool is_download = false;
  std::vector<Object> objects;

  static Result<Batch> parse(std::string_view body);
};

// The request to upstream for links to these objects. `url` is any under ENDPOINT/objects/.
Message request_for_links(const Url& url, const std::vector<Object>& objects);

// Each object's link, or the error with its code as the upstream status.
using Links = std::map<Sha256, Result<Grant>>;
Result<Links> links_in(std::string_view body);

// The response to a client. The lifetimes are left out, so no link expires.
std::string response_with(const std::vector<Object>& objects, const Links& links);

}  // namespace mm::lfs
