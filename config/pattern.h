#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/result.h"
#include "common/url.h"
#include "config/glob.h"

namespace mm {

// A URL with wildcards, normalised like one. Scheme, host, port, path and query are matched
// apart, so nothing in a path can stand in for a host. Only "**" and "https://**" span them.
class Pattern {
 public:
  static Result<Pattern> parse(std::string_view text);

  // Does not allocate.
  [[nodiscard]] bool matches(const Url& url) const { return match(url, nullptr); }

  // Views into the URL, one for each wildcard. Nothing if it does not match.
  [[nodiscard]] std::optional<Captures> captures(const Url& url) const;

  // Whether some URL on that host could match, under either scheme.
  [[nodiscard]] bool reaches(std::string_view host, std::uint16_t port) const;

  // Whether it matches every path and query on the hosts that it reaches.
  [[nodiscard]] bool is_host_wide() const { return host_wide_; }

  [[nodiscard]] bool has_query() const { return query_.has_value(); }
  [[nodiscard]] std::size_t wildcards() const;

  // As it was written.
  [[nodiscard]] const std::string& str() const { return text_; }

 private:
  enum class Reach : std::uint8_t { every_url, every_url_of_scheme, every_host, named_hosts };
  enum class Port : std::uint8_t { usual, fixed, any };

  Result<void> set_authority(std::string_view authority);
  void set_target(std::string_view target);

  bool match(const Url& url, Captures* captures) const;
  bool match_authority(const Url& url, Captures* captures) const;
  [[nodiscard]] bool takes_port(std::string_view scheme, std::uint16_t port) const;

  std::string text_;
  Reach reach_ = Reach::named_hosts;
  Glob scheme_;
  Glob host_;
  Port port_kind_ = Port::usual;
  std::uint16_t port_ = 0;
  Glob path_;
  std::optional<Glob> query_;
  bool host_wide_ = false;
};

}  // namespace mm
