#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "common/clock.h"
#include "common/ip.h"
#include "common/units.h"

namespace mm {

// How upstream is reached, by fills, pass-through and tunnels alike.
struct UpstreamSettings {
  std::vector<Cidr> allowed;            // --allow-upstream
  std::filesystem::path ca_file;        // --upstream-ca
  std::string proxy;                    // --upstream-proxy
  std::vector<std::string> connect_to;  // --connect-to
  Duration stall_timeout = 15s;
  Duration retry_window = 30s;
};

struct Settings {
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

  Duration idle_timeout = 60s;
  Duration drain_timeout = 10s;

  UpstreamSettings upstream;
};

}  // namespace mm
