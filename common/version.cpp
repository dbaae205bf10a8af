#include "common/version.h"

namespace mm {

std::string_view version() { return MODELMIRROR_VERSION; }

}  // namespace mm
