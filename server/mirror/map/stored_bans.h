#pragma once

#include <string>

#include "server/policy/routing.h"
#include "server/store/store.h"

// Bans in the catalog, and what they do to the store.
namespace mm {

std::string ban_record(const Ban& ban);
Result<Ban> read_ban(const std::string& record);

// The functions below block.
Result<Bans> load_bans(Store& store);
// Removes what the new bans cover, and any file that has a banned hash.
Result<void> carry_out_bans(Store& store, const EffectiveMap& map);

}  // namespace mm
