#pragma once

#include "server/fleet/url_record.h"
#include "server/mirror/fill/fill_spec.h"

namespace mm {

// The bucket's record of what is ordered: under its key, or else as an older node has written it
// under the URL's former key. Empty if there is none. Blocks.
Result<UrlRecord> record_for(Bucket& bucket, const Secrets& secrets, const FillSpec& spec);

}  // namespace mm
