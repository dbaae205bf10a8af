#pragma once

#include <array>
#include <filesystem>

namespace mm {

// Where Debian, Red Hat, SUSE and Alpine keep the certificates that they trust.
inline constexpr std::array system_bundles = {"/etc/ssl/certs/ca-certificates.crt",
                                              "/etc/pki/tls/certs/ca-bundle.crt",
                                              "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};

// The first of those that this machine has, else the tarball's own, else empty.
const std::filesystem::path& system_roots();

}  // namespace mm
