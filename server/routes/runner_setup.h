#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/url.h"

namespace mm {

// How a job reaches the mirror.
struct MirrorAccess {
  Url server;
  std::string job;
  std::string token;
};

struct Variable {
  std::string name;
  std::string value;
  bool is_file = false;  // The value then names one of the files below.
};

constexpr std::string_view ca_file = "ca.pem";
constexpr std::string_view ca_bundle_file = "ca-bundle.pem";
constexpr std::string_view wget_file = "wgetrc";

bool is_loopback(const Url& url);

// What the job puts before the mirror's paths: its origin, the job's label and the token.
std::string mirror_prefix(const MirrorAccess& access);

// The variables that make the usual clients use the mirror and trust it. NO_PROXY comes in upper
// and lower case, and is meant to be added to the job's own value.
std::vector<Variable> runner_variables(const MirrorAccess& access);

// Lines for any POSIX shell that write those files and export the variables.
std::string setup_script(const MirrorAccess& access, std::string_view trusted_roots);

// This machine's roots followed by the mirror's. Blocks.
std::string ca_bundle(std::string_view trusted_roots);

}  // namespace mm
