#include "config/mapping.h"

#include "server/protocols/redirects.h"

namespace mm {

std::vector<Url> origins_of(const Mapping& mapping) {
  std::vector<Url> origins = redirects_in(mapping.headers);
  origins.insert(origins.begin(), mapping.sources.begin(), mapping.sources.end());
  return origins;
}

}  // namespace mm
