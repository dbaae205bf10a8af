#include "config/pattern.h"

#include <algorithm>

#include "common/text.h"
#include "common/url_syntax.h"

namespace mm {
namespace {

// A final dot names the same host, and must not bypass a rule.
std::string_view without_final_dot(std::string_view host) {
  return host.ends_with('.') ? host.substr(0, host.size() - 1) : host;
}

std::optional<std::string> normal_host_pattern(std::string_view host) {
  std::string normal;
  if (host.find('*') == npos) {
    if (!append_normal_host(normal, host)) return std::nullopt;
    return std::string(without_final_dot(trim(normal, "[]")));
  }
  std::string example(host);
  std::ranges::replace(example, '*', 'x');
  if (!append_normal_host(normal, example) || !iequals(normal, example)) return std::nullopt;
  return lower(without_final_dot(host));
}

// "example.com**" would match example.com.evil.test, and "**example.com" evilexample.com.
bool has_loose_double_star(std::string_view host) {
  const auto is_loose = [](std::string_view label) {
    return label != "**" && label.find("**") != npos;
  };
  return host.ends_with(".**") || std::ranges::any_of(split(host, '.'), is_loose);
}

void add(Captures* captures, std::string_view text) {
  if (captures != nullptr) captures->push_back(text);
}

std::string_view port_text(const Url& url) {
  const std::string_view written = split_authority(url.authority()).port;
  if (!written.empty()) return written;
  return url.scheme() == "https" ? "443" : "80";
}

}  // namespace

Result<Pattern> Pattern::parse(std::string_view text) {
  text = trim(text);
  if (text.size() > max_url_length) return invalid_url(text, "is too long", "shorten it");
  if (has_control_character(text)) return invalid_url(text, "has a control character", "remove it");
  if (text.find("***") != npos) return invalid_url(text, "has three stars in a row", "use * or **");

  Pattern pattern;
  pattern.text_ = text;
  if (text == "**") {
    pattern.reach_ = Reach::every_url;
    pattern.host_wide_ = true;
    return pattern;
  }
  const std::size_t slashes = text.find("://");
  const std::string scheme = lower(text.substr(0, slashes));
  if (slashes == npos || (scheme != "*" && default_port(scheme) == 0)) {
    return invalid_url(text, "is not a URL pattern", "start it with https://, http:// or *://");
  }
  pattern.scheme_ = Glob(scheme, ':');

  const std::string_view rest = cut(text.substr(slashes + 3), '#').first;
  if (rest == "**") {
    pattern.reach_ = Reach::every_url_of_scheme;
    pattern.host_wide_ = true;
    return pattern;
  }
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?"));
  MM_TRY(pattern.set_authority(authority));
  // As a URL it would mean the front page alone, and a `deny` rule would quietly deny nothing.
  if (authority == rest)
    return invalid_url(text, "has no path", "end it in /** for the whole host");
  pattern.set_target(rest.substr(authority.size()));
  return pattern;
}

Result<void> Pattern::set_authority(std::string_view authority) {
  if (authority == "**") {
    reach_ = Reach::every_host;
    return {};
  }
  const auto [host, port] = split_authority(authority);
  const std::optional<std::string> normal = normal_host_pattern(host);
  if (!normal || authority.find('@') != npos) {
    return invalid_url(text_, "has no valid host",
                       "write one such as example.com or *.example.com");
  }
  if (has_loose_double_star(*normal)) {
    return invalid_url(
        text_, "could match unrelated hosts",
        "write **.example.com for every subdomain, or example.com/** for every path");
  }
  host_ = Glob(*normal, '.');
  if (port.empty()) return {};
  port_kind_ = port == "*" ? Port::any : Port::fixed;
  port_ = parse_port(port).value_or(0);
  if (port_kind_ == Port::fixed && port_ == 0) {
    return invalid_url(text_, "has no valid port", "use a number from 1 to 65535, or *");
  }
  return {};
}

void Pattern::set_target(std::string_view target) {
  const auto [path, query] = cut(target, '?');
  const std::string normal_path = normal_escapes(remove_dot_segments(path));
  path_ = Glob(normal_path, '/');
  // No query holds a '#', so there `*` stops at nothing.
  if (path != target) query_ = Glob(normal_escapes(query), '#');
  host_wide_ = normal_path == "/**" && !query_;
}

std::optional<Captures> Pattern::captures(const Url& url) const {
  Captures found;
  if (!match(url, &found)) return std::nullopt;
  return found;
}

bool Pattern::match(const Url& url, Captures* captures) const {
  if (reach_ == Reach::every_url) {
    add(captures, cut(url.str(), '?').first);
    return true;
  }
  // Most rules are for another host, and that is the quickest to tell.
  if (reach_ == Reach::named_hosts && !host_.matches(without_final_dot(url.host()))) return false;
  if (!scheme_.matches(url.scheme(), captures)) return false;
  if (reach_ == Reach::every_url_of_scheme) {
    add(captures, cut(url.str(), '?').first.substr(url.scheme().size() + 3));
    return true;
  }
  return match_authority(url, captures) && path_.matches(url.path(), captures) &&
         (!query_ || query_->matches(url.query(), captures));
}

bool Pattern::match_authority(const Url& url, Captures* captures) const {
  if (reach_ == Reach::every_host) {
    add(captures, url.authority());
    return true;
  }
  if (!host_.matches(without_final_dot(url.host()), captures)) return false;
  if (port_kind_ == Port::any) add(captures, port_text(url));
  return takes_port(url.scheme(), url.port());
}

bool Pattern::takes_port(std::string_view scheme, std::uint16_t port) const {
  if (port_kind_ == Port::any) return true;
  return port == (port_kind_ == Port::fixed ? port_ : default_port(scheme));
}

bool Pattern::reaches(std::string_view host, std::uint16_t port) const {
  if (reach_ != Reach::named_hosts) return true;
  const auto takes = [&](std::string_view scheme) {
    return scheme_.matches(scheme) && takes_port(scheme, port);
  };
  return host_.matches(without_final_dot(host)) && (takes("https") || takes("http"));
}

std::size_t Pattern::wildcards() const {
  const bool one_in_authority = reach_ != Reach::named_hosts || port_kind_ == Port::any;
  return scheme_.wildcards() + host_.wildcards() + (one_in_authority ? 1 : 0) + path_.wildcards() +
         (query_ ? query_->wildcards() : 0);
}

}  // namespace mm
