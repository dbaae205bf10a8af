#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/result.h"

namespace mm {

constexpr std::size_t max_url_length = 16384;

// An absolute http or https URL, normalised once so that one file has one name: scheme and host
// in lower case, no default port, fragment or dot segments, escapes as in RFC 3986 6.2.2.
class Url {
 public:
  // Refuses user names and passwords. No error repeats a query or a password.
  static Result<Url> parse(std::string_view text);

  // The target of a redirect from this URL.
  [[nodiscard]] Result<Url> resolve(std::string_view reference) const;

  // The normal form.
  [[nodiscard]] const std::string& str() const { return normal_; }

  // What upstream is asked for: the same resource with its escapes as they were written, since
  // a signature may cover them.
  [[nodiscard]] const std::string& spelling() const {
    return spelling_.empty() ? normal_ : spelling_;
  }

  // Parts of the normal form, here of "https://[::1]:8443/a?b".
  [[nodiscard]] std::string_view scheme() const;     // https
  [[nodiscard]] std::string_view origin() const;     // https://[::1]:8443
  [[nodiscard]] std::string_view authority() const;  // [::1]:8443
  [[nodiscard]] std::string_view host() const;       // ::1
  [[nodiscard]] std::string_view path() const;       // /a
  [[nodiscard]] std::string_view query() const;      // b
  [[nodiscard]] std::uint16_t port() const { return port_; }
  [[nodiscard]] std::string_view last_segment() const {
    return path().substr(path().rfind('/') + 1);
  }

  // The same URL less the parameters for whose names `is_unwanted` is true.
  [[nodiscard]] Url without_parameters(bool (*is_unwanted)(std::string_view name)) const;

  bool operator==(const Url& other) const { return normal_ == other.normal_; }

 private:
  void normalise_target(std::string_view target);
  [[nodiscard]] std::string_view part(std::size_t from, std::size_t to) const;

  std::string normal_;
  std::string spelling_;  // Empty when it is the normal form.
  std::uint32_t host_at_ = 0;
  std::uint32_t host_end_ = 0;
  std::uint32_t path_at_ = 0;
  std::uint32_t path_end_ = 0;
  std::uint16_t port_ = 0;
};

// Text that is meant as a URL, fit for a message: printable, short, and with no query or password.
std::string quoted_url(std::string_view text);

// `problem` ends a sentence that starts with the quoted text.
Error invalid_url(std::string_view text, std::string_view problem, std::string remedy);

}  // namespace mm
