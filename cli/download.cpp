#include "cli/download.h"

#include <fmt/format.h>

#include "cli/file_download.h"
#include "common/event_loop.h"
#include "common/text.h"
#include "config/machine.h"

namespace mm::cli {
namespace {

std::string variable_in_either_case(const std::string& upper) {
  const std::string value = environment_variable(lower(upper));
  return value.empty() ? environment_variable(upper) : value;
}

// The user has named the URL, so no address is off limits.
UpstreamConfig upstream_config_for(const Url& url, const UpstreamSettings& given) {
  UpstreamConfig upstream_config = direct_upstream();
  upstream_config.settings.connect_to = given.connect_to;
  upstream_config.settings.stall_timeout = given.stall_timeout;
  upstream_config.settings.proxy = given.proxy;
  if (given.proxy.empty()) {
    upstream_config.settings.proxy =
        variable_in_either_case(url.scheme() == "https" ? "HTTPS_PROXY" : "HTTP_PROXY");
    upstream_config.settings.no_proxy = variable_in_either_case("NO_PROXY");
  }
  if (!given.ca_file.empty()) upstream_config.settings.ca_file = given.ca_file;
  return upstream_config;
}

}  // namespace

std::optional<Sha256> as_hash(std::string_view text) {
  text = trim(text);
  return Sha256::from_hex(istarts_with(text, "sha256:") ? text.substr(7) : text);
}

Result<Downloader> Downloader::open(const Arguments& arguments, bool needs_mirror) {
  const Result<Settings> settings = arguments.load_settings();
  if (!settings) return settings.error();
  Downloader downloader;
  downloader.settings_ = *settings;
  std::error_code absent;
  const bool has_mirror = needs_mirror || !named_server(arguments).empty() ||
                          !settings->map_file.empty() || settings->offline || settings->strict ||
                          arguments.settings.contains("data-dir") ||
                          fs::exists(Server::url_file(settings->data_dir), absent);
  if (!has_mirror || arguments.has("--direct")) return downloader;
  Result<AdminClient> mirror = AdminClient::connect(arguments);
  if (!mirror) return mirror.error();
  downloader.mirror_ = std::move(*mirror);
  return downloader;
}

Result<Url> Downloader::address_of(const Download& download) const {
  const std::optional<Sha256> hash = as_hash(download.what);
  if (hash && !mirror_) {
    return Error{Errc::invalid, "only a mirror can find a file by its hash", "give its URL"};
  }
  std::string base = mirror_ ? mirror_->server() : "";
  if (!settings_.client_token.empty() && base.find("/t/") == std::string::npos) {
    base += "/t/" + settings_.client_token;
  }
  if (hash) return Url::parse(base + "/sha256/" + hash->hex());
  Result<Url> url = Url::parse(download.what);
  if (!url || !mirror_ || url->origin() == Url::parse(base).value().origin()) return url;
  return Url::parse(fmt::format("{}/{}/{}", base, url->scheme(),
                                url->spelling().substr(url->scheme().size() + 3)));
}

Result<DownloadRoute> Downloader::route_for(const Download& download) const {
  const Result<Url> address = address_of(download);
  if (!address) return address.error();
  const Result<Url> url = Url::parse(download.what);
  DownloadRoute route{.address = *address,
                      .name = url ? without_query(*url) : download.what,
                      .upstream_config = mirror_
                                             ? direct_upstream()
                                             : upstream_config_for(*address, settings_.upstream),
                      .is_mirror = mirror_.has_value()};
  // A mirror may be silent while it retries, or checks a file before its first byte.
  if (mirror_) route.upstream_config.settings.stall_timeout = 1h;
  return route;
}

Result<Downloaded> Downloader::fetch(Download download) const {
  const Result<DownloadRoute> route = route_for(download);
  if (!route) return route.error();
  if (!download.sha256) download.sha256 = as_hash(download.what);
  return run_here(download_file(download, *route));
}

}  // namespace mm::cli
