#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "common/clock.h"
#include "common/result.h"
#include "config/settings.h"

// One parser for each kind of value that an option takes. Those for secrets never quote them.
namespace mm {

Result<bool> parse_switch(std::string_view text);
Result<LogFormat> parse_log_format(std::string_view text);
Result<unsigned> parse_thread_count(std::string_view text);
Result<unsigned> parse_limit(std::string_view text);
// A duration above zero.
Result<Duration> parse_timeout(std::string_view text);
// Expands a leading "~/", which no shell does in a config file or after "=".
Result<std::filesystem::path> parse_path(std::string_view text);
Result<std::string> parse_host_name(std::string_view text);
Result<std::string> parse_client_token(std::string_view text);
Result<std::string> parse_admin_token(std::string_view text);
Result<std::string> parse_proxy_url(std::string_view text);
// curl's HOST:PORT:HOST2:PORT2, in which any part may be empty.
Result<std::string> parse_connect_to(std::string_view text);

// "http://mirror:8080", with its client token as a password or as /t/TOKEN.
Result<Parent> parse_parent(std::string_view text);
Result<std::vector<OriginAlias>> parse_hub_url(std::string_view text);

// "s3://name/prefix", and back.
Result<BucketPath> parse_bucket_path(std::string_view text);
std::string name_of(const BucketPath& path);
Result<std::string> parse_s3_endpoint(std::string_view text);
Result<std::string> parse_region(std::string_view text);

// "HOST=FILE" or "HOST=env:NAME". Reads the token.
Result<UpstreamToken> parse_upstream_token(std::string_view text);

}  // namespace mm
