#pragma once

#include "config/settings.h"
#include "server/routes/address.h"

namespace mm {

constexpr std::string_view job_field = "X-Modelmirror-Job";

// The label of the job that a request belongs to. May be empty.
std::string job_of(const Request& request);

// Whether this client may use the mirror. With both a network list and a token, both must hold.
Result<void> check_network(const Request& request, const Settings& settings);
Result<void> check_token(const Request& request, const Address& address, const Settings& settings);
// Such a URL would take the token to a log, or to another host.
Result<void> check_no_stray_token(const Address& address, const Settings& settings);

Result<void> check_admin(const Request& request, std::string_view admin_token);
// Metrics are for whoever may use the mirror, and for the admin. Either token may be a bearer's.
Result<void> check_scraper(const Request& request, const Address& address,
                           const Settings& settings);

}  // namespace mm
