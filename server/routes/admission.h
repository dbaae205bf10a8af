#pragma once

#include "config/settings.h"
#include "server/routes/request_target.h"

namespace mm {

constexpr std::string_view job_field = "X-Modelmirror-Job";

// The user name in a proxy URL that has a token but no label.
constexpr std::string_view unnamed_job = "job";

// The label of the job that a request belongs to. May be empty.
std::string job_of(const Request& request);

// Any text, made fit to be a label.
std::string job_label(std::string_view text);

// Whether this client may use the mirror. With both a network list and a token, both must hold.
Result<void> check_network(const Request& request, const Settings& settings);
Result<void> check_token(const Request& request, const RequestTarget& address,
                         const Settings& settings);
// Without a token, a browser is admitted like any client, so web pages must be kept out: pages
// whose host name was rebound to this machine, and pages of other sites.
Result<void> check_host(const Request& request, const Settings& settings);
Result<void> check_not_from_page(const Request& request, const Settings& settings);
// Refuses a URL that would carry the token to a log, or to another host.
Result<void> check_no_stray_token(const RequestTarget& address, const Settings& settings);

Result<void> check_admin(const Request& request, std::string_view admin_token);
// Metrics are for the mirror's clients and the admin. Either token may be sent as a bearer token.
Result<void> check_scraper(const Request& request, const RequestTarget& address,
                           const Settings& settings);

}  // namespace mm
