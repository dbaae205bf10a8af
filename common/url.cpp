#include "common/url.h"

#include <fmt/format.h>

#include <algorithm>

#include <fmt/ranges.h>
#include "common/text.h"
#include "common/url_syntax.h"

namespace mm {
namespace {

Error too_long(std::size_t length) {
  return {.code = Errc::url_too_long,
          .cause =
              fmt::format("the URL is {} bytes long, over the limit of {}", length, max_url_length),
          .remedy = "use a shorter URL"};
}

Error has_control(std::string_view text) {
  return invalid_url(text, "has a control character", "remove it, or write it as %XX");
}

Error bad_authority(std::string_view text, std::string_view authority) {
  if (authority.find('@') != npos) {
    return {.code = Errc::invalid,
            .cause = "the URL has a user name or password",
            .remedy = "leave them out, and send an Authorization header"};
  }
  if (std::string host; !append_normal_host(host, split_authority(authority).host)) {
    return invalid_url(
        text, "has no valid host",
        "write a name in ASCII (xn-- for other scripts), or an IPv6 address in brackets");
  }
  return invalid_url(text, "has no valid port", "use a number from 1 to 65535");
}

std::string_view scheme_of(std::string_view text) {
  if (istarts_with(text, "https://")) return "https";
  return istarts_with(text, "http://") ? "http" : "";
}

// RFC 3986 4.2: a relative reference has no colon in its first segment. Hosts do send such
// paths, so the text before the colon must also look like a scheme.
bool has_scheme(std::string_view reference) {
  const std::size_t end = reference.find_first_not_of(
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-.");
  if (end == npos || reference[end] != ':') return false;
  return lower(reference[0]) >= 'a' && lower(reference[0]) <= 'z';
}

// What a reference keeps of its base, by RFC 3986 5.2.2.
std::string_view inherited_part(std::string_view base, std::string_view reference) {
  if (has_scheme(reference)) return {};
  if (reference.empty() || reference.starts_with('#')) return base;
  const std::size_t slashes = base.find("//");
  if (reference.starts_with("//")) return base.substr(0, slashes);
  if (reference.starts_with('/')) return base.substr(0, base.find('/', slashes + 2));
  base = cut(base, '?').first;
  return reference.starts_with('?') ? base : base.substr(0, base.rfind('/') + 1);
}

}  // namespace

Result<Url> Url::parse(std::string_view text) {
  text = trim(text);
  if (text.size() > max_url_length) return too_long(text.size());
  const std::string_view scheme = scheme_of(text);
  if (scheme.empty()) {
    return invalid_url(text, "is not an HTTP URL", "start it with https:// or http://");
  }
  const auto [rest, fragment] = cut(text.substr(scheme.size() + 3), '#');
  const std::string_view authority(
      rest.begin(), std::ranges::find_if(rest, [](char c) { return c == '/' || c == '?'; }));
  const auto [host, digits] = split_authority(authority);
  const std::optional<std::uint16_t> port =
      digits.empty() ? default_port(scheme) : parse_port(digits);

  Url url;
  url.normal_.reserve(text.size() + 1);
  url.normal_.append(scheme).append("://");
  url.host_at_ = static_cast<std::uint32_t>(url.normal_.size());
  if (!port || !append_normal_host(url.normal_, host)) return bad_authority(text, authority);
  url.host_end_ = static_cast<std::uint32_t>(url.normal_.size());
  url.port_ = *port;
  if (*port != default_port(scheme)) url.normal_.append(":").append(std::to_string(*port));
  url.path_at_ = static_cast<std::uint32_t>(url.normal_.size());

  const std::string_view target = rest.substr(authority.size());
  if (has_control_character(fragment)) return has_control(text);
  if (is_normal_target(target)) {
    url.normal_ += target;
  } else {
    if (has_control_character(target)) return has_control(text);
    url.normalise_target(target);
  }
  // Escaping lengthens a URL, and whatever we accept must be accepted again.
  const std::size_t length = std::max(url.normal_.size(), url.spelling_.size());
  if (length > max_url_length) return too_long(length);
  url.path_end_ = static_cast<std::uint32_t>(cut(url.normal_, '?').first.size());
  return url;
}

void Url::normalise_target(std::string_view target) {
  const std::string sendable = sendable_target(target);
  const std::string_view path = cut(sendable, '?').first;
  const std::string spelled = remove_dot_segments(path) + sendable.substr(path.size());
  const std::string normal = normal_escapes(spelled);
  if (spelled != normal) spelling_ = normal_ + spelled;
  normal_ += normal;
}

Result<Url> Url::resolve(std::string_view reference) const {
  reference = trim(reference);
  return parse(std::string(inherited_part(spelling(), reference)).append(reference));
}

std::string_view Url::part(std::size_t from, std::size_t to) const {
  return std::string_view(normal_).substr(from, to - from);
}

std::string_view Url::scheme() const { return part(0, host_at_ - 3); }
std::string_view Url::origin() const { return part(0, path_at_); }
std::string_view Url::authority() const { return part(host_at_, path_at_); }
std::string_view Url::path() const { return part(path_at_, path_end_); }

std::string_view Url::host() const {
  return normal_[host_at_] == '[' ? part(host_at_ + 1, host_end_ - 1) : part(host_at_, host_end_);
}

std::string_view Url::query() const {
  return path_end_ == normal_.size() ? std::string_view() : part(path_end_ + 1, normal_.size());
}

Error invalid_url(std::string_view text, std::string_view problem, std::string remedy) {
  return invalid(fmt::format("{} {}", quoted_url(text), problem), std::move(remedy));
}

std::string quoted_url(std::string_view text) {
  constexpr std::size_t longest = 200;
  // A password may hold any character, so only the host's own syntax shows where there is none.
  const std::size_t slashes = text.find("://");
  const std::string_view rest = slashes == npos ? text : text.substr(slashes + 3);
  const std::size_t at_sign = rest.rfind('@');
  if (at_sign != npos && (rest.find(':') < at_sign || rest.find('@') < rest.find('/'))) {
    return "the URL";
  }
  const std::string_view shown = text.substr(0, std::min(text.find_first_of("?#"), longest));
  return fmt::format("\"{}{}\"", printable(shown), shown.size() < text.size() ? "..." : "");
}

Url Url::without_parameters(bool (*is_unwanted)(std::string_view name)) const {
  const auto [location, rest] = cut(spelling(), '?');
  std::vector<std::string_view> kept = split(rest, '&');
  if (std::erase_if(kept, [&](auto each) { return is_unwanted(cut(each, '=').first); }) == 0)
    return *this;
  return parse(fmt::format("{}{}{}", location, kept.empty() ? "" : "?", fmt::join(kept, "&")))
      .value();
}

}  // namespace mm
