#pragma once

#include <string_view>

#include "common/clock.h"
#include "common/result.h"
#include "server/net/key_pair.h"

// Makes certificates that the strictest clients accept, such as Python 3.13 and Java.
namespace mm {

// P-256, which every client takes and which signs a handshake many times faster than RSA.
Result<PrivateKey> make_key();

struct Validity {
  Time from;
  Time until;
};

// A self-signed CA that may sign leaves only.
Result<Credentials> make_root(Validity validity);

// `host` is a DNS name or an IP address without brackets.
Result<Credentials> make_leaf(const Credentials& issuer, const PrivateKey& key,
                              std::string_view host, Validity validity);

}  // namespace mm
