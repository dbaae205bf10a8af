#include "config/option_values.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "common/text.h"
#include "common/text_encoding.h"
#include "common/units.h"
#include "common/url.h"
#include "common/url_syntax.h"
#include "config/fields.h"
#include "config/machine.h"
#include "server/protocols/huggingface/hub.h"

namespace mm {
namespace {

constexpr unsigned max_threads = 1024;

Error is_not(std::string_view kind, std::string_view text, std::string remedy) {
  return invalid(fmt::format("\"{}\" is not {}", printable(text), kind), std::move(remedy));
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view other) { return iequals(word, other); });
}

bool is_host_or_empty(std::string_view host) {
  std::string normal;
  return host.empty() || append_normal_host(normal, host);
}

bool is_port_or_empty(std::string_view port) { return port.empty() || parse_port(port); }

}  // namespace

Result<bool> parse_switch(std::string_view text) {
  if (is_one_of(text, {"true", "1", "yes", "on"})) return true;
  if (is_one_of(text, {"false", "0", "no", "off"})) return false;
  return is_not("on or off", text, "write true or false");
}

Result<LogFormat> parse_log_format(std::string_view text) {
  if (iequals(text, "text")) return LogFormat::text;
  if (iequals(text, "json")) return LogFormat::json;
  return is_not("a log format", text, "write text or json");
}

Result<unsigned> parse_thread_count(std::string_view text) {
  const std::uint64_t count = parse_number(text).value_or(0);
  if (count >= 1 && count <= max_threads) return static_cast<unsigned>(count);
  return is_not("a count of threads", text, fmt::format("write one from 1 to {}", max_threads));
}

Result<unsigned> parse_limit(std::string_view text) {
  const std::uint64_t count = parse_number(text).value_or(0);
  if (count >= 1 && count <= 100'000'000) return static_cast<unsigned>(count);
  return is_not("a limit", text, "write a whole number above zero");
}

Result<Duration> parse_timeout(std::string_view text) {
  Result<Duration> timeout = parse_duration(text);
  if (timeout && *timeout == 0s) return is_not("above zero", text, "write a duration such as 15s");
  return timeout;
}

Result<std::filesystem::path> parse_path(std::string_view text) {
  if (text.empty() || has_control_character(text)) {
    return is_not("a path", text, "give one, or leave the setting out");
  }
  const std::filesystem::path home = environment_variable("HOME");
  if (text.starts_with("~/") && !home.empty()) return home / text.substr(2);
  return std::filesystem::path(text);
}

Result<std::string> parse_host_name(std::string_view text) {
  const Result<Url> url = Url::parse(fmt::format("http://{}/", text));
  if (url && url->path() == "/" && text.find_first_of("?#") == npos)
    return std::string(url->host());
  return is_not("a host name", text, "write it like mirror.example.com, with no scheme or path");
}

Result<std::string> parse_client_token(std::string_view text) {
  // It has to pass unescaped through a proxy URL and a path.
  if (!text.empty() && std::ranges::all_of(text, is_unreserved)) return std::string(text);
  return invalid("the token is empty, or has characters other than letters, digits and - . _ ~",
                 "make one with `openssl rand -hex 16`");
}

Result<std::string> parse_admin_token(std::string_view text) {
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  if (!text.empty() && std::ranges::all_of(text, is_visible)) return std::string(text);
  return invalid("the token is empty, or has blanks or characters outside ASCII",
                 "make one with `openssl rand -hex 16`");
}

Result<std::string> parse_proxy_url(std::string_view text) {
  const std::size_t slashes = text.find("://");
  const std::string_view scheme = slashes == npos ? "http" : text.substr(0, slashes);
  const std::string_view rest = slashes == npos ? text : text.substr(slashes + 3);
  const auto [host, port] = split_authority(trim(rest.substr(rest.rfind('@') + 1), "/"));
  if (is_one_of(scheme, {"http", "https", "socks4", "socks4a", "socks5", "socks5h"}) &&
      !host.empty() && is_host_or_empty(host) && is_port_or_empty(port) &&
      !has_control_character(text)) {
    return fmt::format("{}://{}", lower(scheme), rest);
  }
  return invalid(quoted_url(text) + " does not name a proxy",
                 "write it like http://proxy.example.com:3128");
}

Result<std::string> parse_connect_to(std::string_view text) {
  const auto [from_host, rest] = split_authority(text);
  const auto [from_port, target] = cut(rest, ':');
  const auto [to_host, to_port] = split_authority(target);
  const bool has_three_colons = to_host.size() < target.size();
  if (has_three_colons && is_host_or_empty(from_host) && is_port_or_empty(from_port) &&
      is_host_or_empty(to_host) && is_port_or_empty(to_port)) {
    return lower(text);
  }
  return is_not("HOST:PORT:HOST2:PORT2", text,
                "write it like example.com:443:127.0.0.1:8443; any part may be empty");
}

Result<Parent> parse_parent(std::string_view text) {
  const std::size_t slashes = text.find("://");
  const std::string_view scheme = slashes == npos ? "http" : text.substr(0, slashes);
  const auto [authority, path] = cut(text.substr(slashes == npos ? 0 : slashes + 3), '/');
  const std::size_t at = authority.rfind('@');
  std::string_view token = at == npos ? "" : cut(authority.substr(0, at), ':').second;
  if (path.starts_with("t/")) token = trim(path.substr(2), "/");
  const Result<Url> url = Url::parse(fmt::format("{}://{}/", scheme, authority.substr(at + 1)));
  if (!url || !url->query().empty() || !(path.empty() || path.starts_with("t/"))) {
    return invalid("this is not the address of a mirror",
                   "write it like http://mirror:8080 or http://mirror:8080/t/TOKEN");
  }
  return Parent{*url, std::string(token)};
}

Result<std::vector<OriginAlias>> parse_hub_url(std::string_view text) {
  const Result<Url> url = Url::parse(text);
  if (!url) return url.error();
  if (!url->query().empty()) return invalid("the Hub's URL has a query", "leave that out");
  const std::string_view base = trim(url->str(), "/");
  if (base == huggingface::hub_origin) return std::vector<OriginAlias>();
  return std::vector{OriginAlias{std::string(huggingface::hub_origin), std::string(base)}};
}

Result<BucketPath> parse_bucket_path(std::string_view text) {
  const std::string_view scheme = "s3://";
  const std::vector<std::string_view> parts =
      split(text.substr(std::min(text.size(), scheme.size())), '/');
  // Other characters are not treated alike by every object store and signer.
  const auto is_plain = [](std::string_view part) {
    return std::ranges::all_of(part, is_unreserved) && !trim(part, ".").empty();
  };
  if (!istarts_with(text, scheme) || parts.empty() || !std::ranges::all_of(parts, is_plain)) {
    return invalid(quoted_url(text) + " does not name a bucket",
                   "write it like s3://name/prefix, in letters, digits and - . _ ~");
  }
  BucketPath path{.name = std::string(parts.front())};
  for (const std::string_view part : std::span(parts).subspan(1))
    path.prefix.append(part).append("/");
  return path;
}

std::string name_of(const BucketPath& path) {
  return std::string(trim(fmt::format("s3://{}/{}", path.name, path.prefix), "/"));
}

Result<std::string> parse_s3_endpoint(std::string_view text) {
  const Result<Url> url = Url::parse(text);
  if (!url) return url.error();
  if (!url->query().empty()) return invalid("the endpoint has a query", "leave that out");
  return std::string(trim(url->str(), "/"));
}

Result<std::string> parse_region(std::string_view text) {
  if (!text.empty() && std::ranges::all_of(text, is_unreserved)) return std::string(text);
  return is_not("a region", text, "write one such as eu-west-1");
}

Result<UpstreamToken> parse_upstream_token(std::string_view text) {
  const auto [host, place] = cut(text, '=');
  const bool has_scheme = host.find("://") != npos;
  const Result<Url> url = Url::parse(fmt::format("{}{}", has_scheme ? "" : "https://", host));
  if (!url || url->path() != "/" || place.empty()) {
    return invalid("this is not HOST=FILE or HOST=env:NAME",
                   "write it like huggingface.co=env:HF_TOKEN");
  }
  const Result<std::filesystem::path> file = parse_path(place);
  if (!file) return file.error();
  const Result<std::string> content = place.starts_with("env:")
                                          ? environment_variable(std::string(place.substr(4)))
                                          : read_text_file(*file, 64 * kib);
  const std::string decoded = content ? as_utf8(*content) : "";
  const std::string_view token = trim(decoded);
  // The file or variable name is not quoted, since it may be the token itself.
  if (token.empty() || has_control_character(token)) {
    return invalid(fmt::format("the file or variable for {} has no token in it", url->authority()),
                   "name one that can be read, and has one line");
  }
  const bool names_scheme = token.find(' ') != npos;
  return UpstreamToken{std::string(has_scheme ? url->origin() : url->authority()),
                       fmt::format("{}{}", names_scheme ? "" : "Bearer ", token)};
}

}  // namespace mm
