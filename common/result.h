#pragma once

#include <boost/system/result.hpp>
#include <cstdint>
#include <string>

#include "common/headers.h"

namespace mm {

enum class Errc : std::uint8_t {
  // What the caller asked for.
  invalid,
  unauthorized,
  proxy_unauthorized,
  forbidden,
  not_mapped,
  denied,
  not_found,
  wrong_method,
  conflict,
  too_large,
  url_too_long,
  header_too_large,
  unsatisfiable,
  precondition_failed,
  unprocessable,
  // What a peer did.
  address_refused,
  loop,
  dns,
  unreachable,
  tls,
  timeout,
  broken_off,
  upstream_refused,
  upstream_failed,
  rate_limited,
  protocol,
  wrong_bytes,
  impostor,
  // Our own state.
  offline,
  busy,
  no_space,
  disk,
  internal,
};

struct Error {
  Errc code = Errc::internal;
  std::string cause;
  std::string remedy;
  int upstream_status = 0;
  Headers headers;  // For the response that reports it, such as a challenge.

  [[nodiscard]] std::string message() const {
    return remedy.empty() ? cause : cause + "; " + remedy;
  }
};

template <class T>
using Result = boost::system::result<T, Error>;

// What Result::value() calls when there is none.
[[noreturn]] void throw_exception_from_error(const Error& error, const boost::source_location&);

}  // namespace mm

// Returns the error of a Result, if it has one. Not for coroutines.
#define MM_TRY(expression)                         \
  do {                                             \
    if (auto mm_tried = (expression); !mm_tried) { \
      return mm_tried.error();                     \
    }                                              \
  } while (false)
