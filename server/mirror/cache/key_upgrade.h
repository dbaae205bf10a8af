#pragma once

#include "server/policy/secrets.h"
#include "server/store/catalog.h"

namespace mm {

// Conceals the query values that an older catalog has in clear, once. What it holds stays
// readable by those who could read it. Blocks.
Result<void> upgrade_keys(Catalog& catalog, const Secrets& secrets);

}  // namespace mm
