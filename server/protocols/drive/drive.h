#pragma once

#include "server/protocols/protocol.h"

namespace mm {

// Google Drive puts a large file behind a form, which has a new ticket each time.
class Drive final : public Protocol {
 public:
  [[nodiscard]] bool serves(const Url& url) const override;
  [[nodiscard]] Url without_ticket(Url url) const override;
};

}  // namespace mm
