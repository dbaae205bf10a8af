#include "cli/download.h"

#include <fmt/format.h>

#include "cli/retrieval.h"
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
Uplink uplink_to(const Url& url, const UpstreamSettings& given) {
  Uplink uplink = direct_uplink();
  uplink.settings.connect_to = given.connect_to;
  uplink.settings.stall_timeout = given.stall_timeout;
  uplink.settings.proxy = given.proxy;
  if (given.proxy.empty()) {
    uplink.settings.proxy = variable_in_either_case(url.scheme() == "https" ? "HTTPS_PROXY" : "HTTP_PROXY");
    uplink.settings.no_proxy = variable_in_either_case("NO_PROXY");
  }
  if (!given.ca_file.empty()) uplink.settings.ca_file = given.ca_file;
  return uplink;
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

Result<Passage> Downloader::passage_for(const Download& download) const {
  const Result<Url> address = address_of(download);
  if (!address) return address.error();
  const Result<Url> url = Url::parse(download.what);
  Passage passage{.address = *address,
                  .name = url ? without_query(*url) : download.what,
                  .uplink = mirror_ ? direct_uplink() : uplink_to(*address, settings_.upstream),
                  .is_mirror = mirror_.has_value()};
  // A mirror may be silent while it retries, or checks a file before its first byte.
  if (mirror_) passage.uplink.settings.stall_timeout = 1h;
  return passage;
}

Result<Downloaded> Downloader::fetch(Download download) const {
  const Result<Passage> passage = passage_for(download);
  if (!passage) return passage.error();
  if (!download.sha256) download.sha256 = as_hash(download.what);
  return run_here(retrieve(download, *passage));
}

}  // namespace mm::cli
