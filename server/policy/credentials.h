#pragma once

#include <vector>

#include "common/headers.h"
#include "common/ip.h"
#include "common/result.h"
#include "config/settings.h"

namespace mm {

// What the operator has given the mirror for this URL's host. Empty if nothing.
Headers own_credentials(const Url& url, const UpstreamSettings& settings);

// The credentials that may be sent upstream for a client, in the order to try: the client's own,
// then the mirror's if the client may use them. A null URL stands for any host.
std::vector<Headers> credentials_for(const Headers& request, const IpAddress& client,
                                     const Url* url, const UpstreamSettings& settings);

// Whether other credentials might get a different response. A login page counts as a refusal.
bool may_need_credentials(const Error& error);

// credentials_for(), and last the client's credentials together with its unknown fields.
std::vector<Headers> offers_for(const Headers& request, const IpAddress& client, const Url& url,
                                const UpstreamSettings& settings);
// The fields of the offers that a request with `used` leaves out. One login stands for any other.
Headers withheld_fields(const std::vector<Headers>& offers, const Headers& used);

}  // namespace mm
