#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "common/clock.h"
#include "common/ip.h"
#include "common/units.h"
#include "common/url.h"

namespace mm {

// A mirror that is asked before the sources.
struct Parent {
  Url url;
  std::string token;
};

struct UpstreamToken {
  std::string host;  // With its port, if that is not the usual one; or a whole origin.
  std::string authorization;
};

// Another server that stands in for a well-known one. Neither has a final slash.
struct OriginAlias {
  std::string known;
  std::string real;
};

// How upstream is reached, by fills, pass-through and tunnels alike.
struct UpstreamSettings {
  std::vector<Cidr> allowed;              // --allow-upstream
  std::filesystem::path ca_file;          // --upstream-ca
  std::string proxy;                      // --upstream-proxy
  std::optional<std::string> http_proxy;  // For http URLs, if it differs.
  std::string no_proxy;                   // Hosts that are reached without a proxy.
  std::vector<std::string> connect_to;    // --connect-to
  Duration stall_timeout = 15s;
  Duration retry_window = 30s;
  unsigned connections_per_host = 8;
  std::uint64_t rate = 0;  // --upstream-rate, in bytes a second; 0 for no limit.
  std::optional<Parent> parent;
  std::vector<OriginAlias> origin_aliases;  // --hf-upstream
  std::vector<UpstreamToken> tokens;
  std::vector<Cidr> token_sharers;  // --share-with
  // For `run`.
  std::filesystem::path roots;    // In place of the system's.
  bool is_for_local_job = false;  // Its only client is a job on this machine.
};

struct StoreSettings {
  std::optional<std::uint64_t> max_size;
  std::optional<std::uint64_t> min_free;  // Unset means 5% of the disk.
  Duration abandon_after = 24h;
  Duration scrub_interval = 7 * 24h;
  std::uint64_t scrub_rate = 16 * mib;  // Bytes a second; 0 for no scrub.
};

// A place in an S3-compatible store: s3://name/prefix.
struct BucketPath {
  std::string name;
  std::string prefix;  // Empty, or ends with a slash.
};

struct BucketSettings {
  std::optional<BucketPath> path;  // --bucket
  std::string endpoint;            // With no final slash. Empty for AWS.
  std::string region;              // Empty for what the AWS variables or the profile say.
  bool read_only = false;
};

enum class LogFormat : std::uint8_t { text, json };

// Whom a mirror works for. The command that starts it decides this, and no flag does.
enum class Role : std::uint8_t {
  server,   // `serve`. The data folder and the bucket follow its map.
  job,      // `run`. All of its requests are one job's, and its map is that job's alone.
  command,  // An in-process server for one command, which changes nothing unasked.
};

struct Settings {
  Role role = Role::server;
  bool is_recording = false;  // `run --lock`: upstream must have confirmed all that is served.

  Endpoint listen;  // Port 0 takes any free one.
  std::filesystem::path data_dir;
  std::filesystem::path map_file;  // --map
  unsigned threads = 1;
  std::vector<std::string> aliases;  // --alias: other host names by which clients reach us.

  bool strict = false;
  bool offline = false;
  bool verify_first = false;

  std::vector<Cidr> allowed_clients;  // --allow-client
  std::string client_token;
  std::string admin_token;  // Empty means the one in the data folder.

  // The operator's own CA for interception. Empty means the one in the data folder.
  std::filesystem::path ca_cert;
  std::filesystem::path ca_key;

  // For a listener that speaks TLS.
  std::filesystem::path tls_cert;
  std::filesystem::path tls_key;

  // How long upstream's acceptance of a client's credentials is cached.
  Duration credential_ttl = 10min;
  Duration branch_ttl = 30s;  // --hf-ttl
  unsigned max_connections = 20'000;
  unsigned max_fills = 1'000;
  std::uint64_t prefetch_size = 32 * mib;  // --prefetch
  Duration idle_timeout = 60s;
  Duration drain_timeout = 10s;

  LogFormat log_format = LogFormat::text;

  StoreSettings store;
  BucketSettings bucket;
  UpstreamSettings upstream;
};

}  // namespace mm
