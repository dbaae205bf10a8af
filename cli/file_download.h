#pragma once

#include "cli/download.h"

namespace mm::cli {

// Where a download is fetched from, and with which settings.
struct DownloadRoute {
  Url address;
  std::string name;  // For messages: it holds no token and no query.
  UpstreamConfig upstream_config;
  bool is_mirror = false;
};

Task<Result<Downloaded>> download_file(const Download& download, const DownloadRoute& route);

}  // namespace mm::cli
