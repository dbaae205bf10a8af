#pragma once

#include "common/extents.h"
#include "server/policy/body_info.h"
#include "server/store/records.h"

namespace mm {

// What a fill needs in order to go on after a restart.
struct Checkpoint {
  Validators validators;
  ResponseMeta description;
  Extents extents;

  [[nodiscard]] std::string str() const;
  // Empty if this build cannot parse the text; the fill then starts afresh.
  static std::optional<Checkpoint> parse(std::string_view text);
};

}  // namespace mm
