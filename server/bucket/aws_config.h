#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>

#include "common/result.h"
#include "config/settings.h"

// What the AWS variables and profiles say. Nothing here touches a file or the network itself.
namespace mm::aws {

struct Keys {
  std::string id;
  std::string secret;
  std::string session_token;
  std::optional<Time> expires;
};

struct Process {
  std::string command;
};

struct WebIdentity {
  std::string token_file;
  std::string role;
  std::string session_name;
  std::string sts_url;
};

struct Config {
  std::string region;
  std::string bucket_url;                                // With a final slash.
  std::variant<Keys, Process, WebIdentity> credentials;  // Empty keys if none are set up.
};

// Each gives nothing for what is absent.
struct ProcessEnvironment {
  std::function<std::string(const std::string& name)> variable;
  std::function<std::string(const std::string& path)> file;
};

Result<Config> configure(const BucketSettings& settings, const ProcessEnvironment& around);

// The settings under any of these headings of an INI file.
using Profile = std::map<std::string, std::string>;
std::optional<Profile> read_profile(std::string_view text,
                                    const std::vector<std::string>& headings);

// From what a credential_process has printed, or STS has answered. No error quotes either.
Result<Keys> keys_from_process(std::string_view output);
Result<Keys> keys_from_sts(std::string_view answer);

// "2024-05-01T12:00:00.000Z", or with an offset.
std::optional<Time> parse_timestamp(std::string_view text);

}  // namespace mm::aws
