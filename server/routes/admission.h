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
// Without a token, a browser is admitted like any client, so the pages that it shows must be kept
// out: those whose own host name has been made to lead to this machine, and those of other sites.
Result<void> check_host(const Request& request, const Settings& settings);
Result<void> check_not_from_page(const Request& request, const Settings& settings);
// Such a URL would take the token to a log, or to another host.
Result<void> check_no_stray_token(const RequestTarget& address, const Settings& settings);

Result<void> check_admin(const Request& request, std::string_view admin_token);
// Metrics are for whoever may use the mirror, and for the admin. Either token may be a bearer's.
Result<void> check_scraper(const Request& request, const RequestTarget& address,
                           const Settings& settings);

}  // namespace mm
