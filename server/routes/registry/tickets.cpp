#include "server/routes/registry/tickets.h"

#include "common/encoding.h"
#include "common/text.h"

namespace mm::registry {
namespace {

constexpr std::string_view ticket_prefix = "modelmirror.";
// Keeps other sealed text from passing for a ticket.
constexpr std::string_view login_mark = "registry login\n";

}  // namespace

std::string ticket_for(std::string_view login, const Secrets& secrets) {
  return std::string(ticket_prefix) + to_hex(secrets.seal(std::string(login_mark).append(login)));
}

std::optional<Request> without_ticket(const Request& request, const Secrets& secrets) {
  const std::string_view target = request.target;
  if (target.find("/v2/") == npos) return std::nullopt;
  // The parameter is always the last.
  const std::size_t at = target.find(ticket_parameter);
  const std::string_view ticket = at != npos
                                      ? target.substr(at + ticket_parameter.size())
                                      : cut(request.headers.get("Authorization"), ' ').second;
  if (!ticket.starts_with(ticket_prefix)) return std::nullopt;
  const std::string text =
      secrets.unseal(from_hex(ticket.substr(ticket_prefix.size())).value_or("")).value_or("");
  Request redeemed = request;
  if (at != npos && at != 0) redeemed.target.resize(at - 1);
  redeemed.headers.remove("Authorization");
  if (text.starts_with(login_mark) && text != login_mark)
    redeemed.headers.add("Authorization", text.substr(login_mark.size()));
  return redeemed;
}

}  // namespace mm::registry
