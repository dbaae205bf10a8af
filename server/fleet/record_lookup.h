#pragma once

#include "server/fleet/url_record.h"
#include "server/mirror/fill/fill_spec.h"

namespace mm {

// The bucket's record for a FillSpec: under its key, or else under the URL's former key, where an
// older node wrote it. Empty if there is none. Blocks.
Result<UrlRecord> record_for(Bucket& bucket, const Secrets& secrets, const FillSpec& spec);

}  // namespace mm
