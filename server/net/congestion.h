#pragma once

#include "common/file.h"

namespace mm {

// For a socket whose peers are on this machine. There is no congestion to control there, and BBR's
// pacing costs much of the CPU of a large hit. It works best on the listening socket: a connection
// that began with BBR stays paced.
void skip_pacing(const Fd& socket);

}  // namespace mm
