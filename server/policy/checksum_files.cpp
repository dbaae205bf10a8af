#include "server/policy/checksum_files.h"

#include "common/text.h"

namespace mm {

std::optional<std::pair<std::string, std::string>> keys_described_by(std::string_view key) {
  for (const std::string_view ending :
       {".sha256", ".sha256sum", ".sha512", ".sha1", ".md5", ".asc", ".sig"}) {
    if (!key.ends_with(ending)) continue;
    const std::string file(key.substr(0, key.size() - ending.size()));
    return std::pair(file, file);
  }
  if (!key.ends_with("SUMS") && !key.ends_with("SUMS.txt") && !key.ends_with("sums.txt"))
    return std::nullopt;
  const std::string folder(key.substr(0, key.rfind('/') + 1));
  return std::pair(folder, folder + '\x7f');
}

}  // namespace mm
