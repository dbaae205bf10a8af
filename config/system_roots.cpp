#include "config/system_roots.h"

#include <unistd.h>

#include "config/machine.h"

namespace mm {

const std::filesystem::path& system_roots() {
  static const std::filesystem::path found = []() -> std::string {
    for (const char* file : system_bundles) {
      if (::access(file, R_OK) == 0) return file;
    }
    return environment_variable("MODELMIRROR_SPARE_ROOTS");  // Set by the tarball's launcher.
  }();
  return found;
}

}  // namespace mm
