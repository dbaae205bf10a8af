#pragma once

#include "server/policy/secrets.h"
#include "server/store/catalog.h"

namespace mm {

// Redacts, once, the query values that an older catalog has in clear. Every entry stays readable by
// the clients that could read it before. Blocks.
Result<void> upgrade_keys(Catalog& catalog, const Secrets& secrets);

}  // namespace mm
