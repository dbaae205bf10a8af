#pragma once

#include <vector>

#include "common/headers.h"
#include "common/ip.h"
#include "common/result.h"
#include "config/settings.h"

namespace mm {

// What the operator has given the mirror for this URL's host. Empty if nothing.
Headers own_credentials(const Url& url, const UpstreamSettings& settings);

// What may be shown to upstream for a client, in the order to try: its own credentials, then the
// mirror's if it shares in them. A null URL stands for any host.
std::vector<Headers> credentials_for(const Headers& request, const IpAddress& client,
                                     const Url* url, const UpstreamSettings& settings);

// Whether upstream might answer otherwise to other credentials. A login page is a refusal too.
bool may_need_credentials(const Error& error);

}  // namespace mm
