#include "server/policy/credentials.h"

#include "config/origin_alias.h"
#include "server/policy/address_filter.h"
#include "server/policy/client_fields.h"
#include "server/policy/secrets.h"

namespace mm {
namespace {

// Clients choose the scheme, so a token for a bare host name goes only over TLS or to loopback.
bool is_for(const UpstreamToken& token, const Url& url) {
  const bool is_here = IpAddress::parse(url.host()).value_or(IpAddress()).is_loopback();
  return token.host == url.origin() ||
         (token.host == url.authority() && (url.scheme() == "https" || is_here));
}

Headers fields_of(const UpstreamToken& token) { return {{"Authorization", token.authorization}}; }

}  // namespace

Headers own_credentials(const Url& url, const UpstreamSettings& settings) {
  for (const UpstreamToken& token : settings.tokens) {
    if (is_for(token, url) || is_for(token, real_url(url, settings))) return fields_of(token);
  }
  return {};
}

std::vector<Headers> credentials_for(const Headers& request, const IpAddress& client,
                                     const Url* url, const UpstreamSettings& settings) {
  std::vector<Headers> offers = {credentials_in(request)};
  if (is_listed(client, settings.token_sharers)) {
    if (url != nullptr) {
      offers.push_back(own_credentials(*url, settings));
    } else {
      for (const UpstreamToken& token : settings.tokens) offers.push_back(fields_of(token));
    }
  }
  std::erase_if(offers, [](const Headers& offer) { return offer.empty(); });
  return offers;
}

bool may_need_credentials(const Error& error) {
  return error.code == Errc::wrong_content || error.upstream_status / 100 == 4;
}

std::vector<Headers> offers_for(const Headers& request, const IpAddress& client, const Url& url,
                                const UpstreamSettings& settings) {
  std::vector<Headers> offers = credentials_for(request, client, &url, settings);
  if (const Headers unknown = unknown_fields(request); !unknown.empty())
    offers.emplace_back(credentials_in(request)).add(unknown);
  return offers;
}

Headers withheld_fields(const std::vector<Headers>& offers, const Headers& used) {
  Headers withheld;
  for (const Headers& offer : offers) withheld.add(used.empty() ? offer : unknown_fields(offer));
  return withheld;
}

}  // namespace mm
