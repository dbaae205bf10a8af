#pragma once

#include <string_view>

namespace mm {

// Looks for secrets in text of any format, by the names before them.

// A parameter such as X-Amz-Signature, in a link of any form.
bool has_link_signature(std::string_view text);
// That, or a value under a name such as access_token, in JSON, YAML, XML or a form.
bool has_named_secret(std::string_view text);

}  // namespace mm
