#pragma once

#include <optional>
#include <string>
#include <utility>

namespace mm {

// The first and the last key of the files that a checksum file or a signature describes, judging by
// its name. Empty for any other key.
std::optional<std::pair<std::string, std::string>> keys_described_by(std::string_view key);

}  // namespace mm
