#pragma once

#include <cstdint>
#include <string_view>

namespace mm {

// What one "name=value" of a query may give away, in rising order.
enum class Sensitivity : std::uint8_t {
  harmless,
  unknown,            // Its value is hidden, since nothing says that it is harmless.
  likely_credential,  // The name or the value looks like a credential.
  credential,         // Its name is on a fixed list, which stored keys depend on.
};

// Starts a value that stands in for a secret one.
constexpr std::string_view redacted_mark = "concealed-";

Sensitivity sensitivity_of(std::string_view parameter);
// The highest of any parameter in the URL's query.
Sensitivity sensitivity_of_query(std::string_view url);

// Whether a parameter's name alone suggests a credential. The values may be redacted.
bool names_credential(std::string_view url);

// Whether the secret is where the name should be, as in "?5f2b…" or padded base64.
bool has_secret_for_name(std::string_view parameter);

}  // namespace mm
