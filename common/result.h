#pragma once

#include <boost/system/result.hpp>
#include <cstdint>
#include <string>

#include <type_traits>
#include <utility>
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
  mixed_versions,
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
  wrong_content,
  needs_client,  // Only the client's own request can get a useful response.
  // Our own state.
  offline,
  bucket,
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

inline Error invalid(std::string cause, std::string remedy) {
  return {.code = Errc::invalid, .cause = std::move(cause), .remedy = std::move(remedy)};
}

// Boost's result, less the constructor that forwards anything to T. In Boost 1.81 that one turns a
// copy of Result<bool>(false) into true.
template <class T>
class Result : public boost::system::result<T, Error> {
  using Base = boost::system::result<T, Error>;

 public:
  Result() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  Result(Error error) : Base(boost::system::in_place_error, std::move(error)) {}
  template <class Value = T>
    requires(!std::is_same_v<std::remove_cvref_t<Value>, Result> && std::is_convertible_v<Value, T>)
  Result(Value&& value) : Base(boost::system::in_place_value, std::forward<Value>(value)) {}
  // NOLINTEND(google-explicit-constructor)
};

// What Result::value() calls when there is none.
[[noreturn]] void throw_exception_from_error(const Error& error,
                                             const boost::source_location& where);

}  // namespace mm

// Returns the error of a Result, if it has one. Not for coroutines.
#define MM_TRY(expression)                                \
  do {                                                    \
    if (const auto& mm_tried = (expression); !mm_tried) { \
      return mm_tried.error();                            \
    }                                                     \
  } while (false)
