#pragma once

#include "server/http/messages.h"

// The files of the dashboard. They hold no data, so they need no token.
namespace mm {

bool is_dashboard(std::string_view path);
Result<Response> dashboard_file(std::string_view path);

}  // namespace mm
