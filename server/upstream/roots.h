#pragma once

#include <curl/curl.h>

namespace mm {

// Has the transfers of one Multi share the roots that they trust, which stay the same ones.
// Parsing a system's bundle costs far more than the handshake that it is for.
void share_roots(CURL* transfer);

}  // namespace mm
