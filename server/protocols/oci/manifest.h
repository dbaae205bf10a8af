#pragma once

#include <string>
#include <vector>

#include "common/result.h"
#include "common/sha256.h"
#include "common/units.h"

namespace mm::oci {

// The limit that registries have.
constexpr std::uint64_t max_manifest_size = 4 * mib;

// For an Accept or a Content-Type.
bool names_manifest_type(std::string_view field);

struct Descriptor {
  Sha256 digest;
  std::uint64_t size = 0;
  std::string platform;  // Of an index's member. May be empty.
};

// An image's manifest, which has blobs, or an index, which has manifests.
struct Manifest {
  std::string media_type;
  std::vector<Descriptor> manifests;
  std::vector<Descriptor> blobs;  // Without those that the registry does not hold.

  static Result<Manifest> parse(std::string_view text);
};

}  // namespace mm::oci
