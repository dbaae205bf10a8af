#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>

// What the defaults take from the machine that we run on.
namespace mm {

// Empty when it is not set.
std::string environment_variable(const std::string& name);

// By the XDG Base Directory specification. Empty when there is no home to put it in.
std::filesystem::path default_data_dir();

// The cores that we may run on, or fewer if a container's CPU quota pays for fewer.
unsigned usable_cores();

// The tightest CPU quota on a cgroup or its ancestors, in cores and rounded up.
std::optional<unsigned> cgroup_cores(const std::filesystem::path& mount,
                                     const std::filesystem::path& group);

// Where Debian, Red Hat, SUSE and Alpine keep the certificates that they trust.
inline constexpr std::array system_bundles = {"/etc/ssl/certs/ca-certificates.crt",
                                              "/etc/pki/tls/certs/ca-bundle.crt",
                                              "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};

// The first of those that this machine has, else the tarball's own, else empty.
const std::filesystem::path& system_roots();

}  // namespace mm
