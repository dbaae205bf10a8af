#pragma once

#include <array>

#include "cli/doctor/facts.h"

namespace mm::cli::doctor {

constexpr auto root_variables =
    std::to_array<std::string_view>({"SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE",
                                     "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"});
constexpr auto client_programs =
    std::to_array<std::string_view>({"curl", "wget", "git", "node", "aria2c", "java"});

// The last ca_certificate in wget's settings. May be empty.
std::string wget_ca_file(std::string_view settings);

// Whether each kind of client trusts the mirror's CA, and still trusts the rest of the world.
Findings check_trust(const Mirror& mirror, const Runner& runner);

}  // namespace mm::cli::doctor
