#include "cli/manifests.h"

#include <string>

namespace mm::cli {

Result<oci::Manifest> stored_manifest(const AdminClient& admin, const Sha256& digest) {
  std::string text;
  const AdminClient::Writer append = [&](std::string_view piece) -> Result<void> {
    text += piece;
    if (text.size() <= oci::max_manifest_size) return {};
    return Error{Errc::too_large, digest.hex() + " is too large for a manifest", "correct the pin"};
  };
  MM_TRY(admin.read("/api/v1/blobs/" + digest.hex(), append));
  return oci::Manifest::parse(text);
}

}  // namespace mm::cli
